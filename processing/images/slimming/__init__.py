"""Making an export smaller, on the disk and in memory."""
