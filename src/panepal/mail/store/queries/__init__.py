"""Queries on one channel's index, and the journal lines that follow from them."""
