"""Messages, addresses and the values that mail operations take and return. There is no I/O here."""
