"""Puts agents and tasks together, keeps the team on disk, and serves it on a socket."""
