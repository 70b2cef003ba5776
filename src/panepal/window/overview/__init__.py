"""The view of all teams."""
