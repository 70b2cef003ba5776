"""The console: pages that are rendered here, and kept live by server-sent events."""
