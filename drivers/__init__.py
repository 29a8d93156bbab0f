"""Cameras and motors, real and simulated."""
