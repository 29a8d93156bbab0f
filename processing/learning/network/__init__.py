"""Training the networks of `neural`. Only this package needs torch."""
