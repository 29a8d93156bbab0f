"""Generated scenes, and the fitting of filters and dictionaries."""
