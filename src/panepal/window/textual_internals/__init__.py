"""Every use of Textual's private parts. Check this package when Textual is upgraded."""
