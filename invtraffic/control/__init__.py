"""Optimal routing under learning, and tolls."""
