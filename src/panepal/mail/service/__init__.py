"""Mail logic that takes several steps in the store, or involves more than one channel."""
