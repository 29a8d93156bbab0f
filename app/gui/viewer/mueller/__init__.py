"""A Mueller image on the screen: its 4×4 grid and maps, with a probe and regions."""
