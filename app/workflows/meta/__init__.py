"""The metasurface camera: training, scoring and simulating designs."""
