"""How far to trust a fit: identification, intervals and held-out errors."""
