"""The bench for full Stokes and Mueller imaging: wave plates on rotators, and samples of known truth."""
