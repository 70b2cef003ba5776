"""Every operation, declared once. docs/contributing.md shows how to add one."""
