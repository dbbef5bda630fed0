"""What every layer shares: errors, files, partition keys and time."""
