"""The hub itself: it admits a request by its token, and serves it from the local store."""
