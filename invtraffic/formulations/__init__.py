"""Unsolved Pyomo models, and the one place that solves them."""
