"""Calls the `git` program. All of it blocks, so the host runs it off its event loop."""
