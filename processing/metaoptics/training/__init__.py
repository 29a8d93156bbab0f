"""Training a design end to end. Everything here needs torch."""
