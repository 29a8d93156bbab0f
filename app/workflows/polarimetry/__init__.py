"""Reducing the frames of a wave plate's sweep that lie in a folder."""
