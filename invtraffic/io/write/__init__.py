"""Writers of tables and networks."""
