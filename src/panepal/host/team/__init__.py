"""The running agents, what is saved of them, and the delivery of their mail."""
