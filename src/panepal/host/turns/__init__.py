"""The input and output behind `panepal.turns`: hooks, transcripts, prices and the turn log."""
