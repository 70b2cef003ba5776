"""Rules that take several steps of the store, or more than one channel."""
