"""Questions put to one channel's index, and the journal lines that their answers lead to."""
