"""When to type a notice into a pane, and what: observations in, keystrokes out."""
