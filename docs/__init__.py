"""The manual, which Help opens."""
