"""The inverse VI, the weighted sum and its Pareto curve."""
