"""The Textual application that shows a team in one terminal."""
