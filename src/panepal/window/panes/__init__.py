"""The panes as the window shows them: their places, frames, text and scrollback."""
