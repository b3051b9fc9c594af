"""Bayesian learning of latencies, and adaptive tolls (Wu, Amin and Ozdaglar, 2020)."""
