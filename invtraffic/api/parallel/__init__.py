"""Running a verb's tasks on Dask, and resuming them after an interruption."""
