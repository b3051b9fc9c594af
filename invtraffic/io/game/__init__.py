"""From a source's files to a checked game."""
