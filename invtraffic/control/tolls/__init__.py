"""Design tolls: marginal, of least revenue, or the best on chosen links."""
