"""Readers of raw frames: one module for each kind of file."""
