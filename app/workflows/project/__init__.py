"""A project file: all that a day's work needs to go on where it ended."""
