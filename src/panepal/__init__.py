"""Coding agents side by side in one terminal window."""
