"""What the window and the command line do, without Qt."""
