"""The Measure workspace."""
