"""A run, a policy and earlier evidence in; records out. No files, clock or database."""
