"""The agents of a team: their panes, the delivery of their mail, and their turns."""
