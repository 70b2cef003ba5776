"""A2A 1.0: each agent as an endpoint, each task as a request. Needs the extra `panepal[a2a]`."""
