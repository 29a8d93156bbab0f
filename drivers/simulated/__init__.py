"""A simulated optical bench."""
