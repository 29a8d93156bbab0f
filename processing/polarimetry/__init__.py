"""Full Stokes values and Mueller matrices, from frames taken through turning wave plates."""
