"""Steady: averaging raw frames where the scene is still, and letting go where it changes."""

from polarlab.processing.steady.steadier import Steadier, can_steady, steady

__all__ = ["Steadier", "can_steady", "steady"]
