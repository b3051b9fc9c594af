"""The route-based equilibrium engine, shortest paths and sensitivities."""
