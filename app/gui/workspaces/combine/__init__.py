"""Merging or reducing frames that were taken by other means."""
