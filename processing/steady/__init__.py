"""Steady: averaging raw frames where the scene is still, and letting go where it changes."""

from polarlab.processing.steady.steadier import MEMORY_FRAMES, Steadier, can_steady, steady

__all__ = ["MEMORY_FRAMES", "Steadier", "can_steady", "steady"]
