"""Lets agents on other machines use this machine's channels over HTTP. See docs/hub.md."""
