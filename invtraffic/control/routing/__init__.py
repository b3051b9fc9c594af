"""Route a share of the traffic while the rest learns by Hedge."""
