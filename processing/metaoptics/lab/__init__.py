"""Calibrating a camera that was built around a grating, and decoding its frames."""
