"""Latency fits and Pareto curves."""
