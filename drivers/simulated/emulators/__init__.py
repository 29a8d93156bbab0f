"""Motors byte for byte, on pseudo-terminals. They share no encoder or constant with the drivers that they test."""
