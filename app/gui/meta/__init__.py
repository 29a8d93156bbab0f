"""The Metasurface workspace."""
