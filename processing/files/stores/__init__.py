"""Files of named arrays, listed and read without regard to what the arrays mean."""
