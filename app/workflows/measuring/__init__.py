"""Measuring regions, rotation and retardance, for the `measure` commands and the Measure workspace."""
