"""Screens that open over the window."""
