"""The bilevel estimator and its search."""
