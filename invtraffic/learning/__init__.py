"""Hedge and Bayesian dynamics, and the estimation of learning rates."""
