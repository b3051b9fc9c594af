"""The public verbs: check options, read files, call one method."""
