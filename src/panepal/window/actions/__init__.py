"""What the user can do. A key, a click and the command palette all end up here."""
