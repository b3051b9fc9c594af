"""The tables that `learn`, `hedge`, `rates` and `control` read."""
