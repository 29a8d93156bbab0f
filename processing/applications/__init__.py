"""What measurements are used for: optical rotation, birefringence, and other ways to look at polarized light."""
