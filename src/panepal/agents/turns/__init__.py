"""An agent's turns, and what may reach it in the middle of one: events in, effects out."""
