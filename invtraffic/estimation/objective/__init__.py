"""What is unknown, what is observed, and how the two are compared."""
