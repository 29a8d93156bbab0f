"""Saving what the live view shows."""
