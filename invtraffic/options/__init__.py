"""One schema for each verb's keywords, flags and scenario keys."""
