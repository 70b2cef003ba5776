"""A home's files and their index, which docs/store.md specifies. All SQL is in this package."""
