"""The window, the command line, and the workflows that they share."""
