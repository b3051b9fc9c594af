"""The joint estimate of curves and demand."""
