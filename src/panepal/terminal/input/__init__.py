"""From the bytes of the outer terminal to events, and from events to a program's bytes."""
