"""Brings other tools' mail into the store."""
