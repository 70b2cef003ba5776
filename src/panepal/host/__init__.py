"""The background process that owns a team. The relay imports this package: keep it empty."""
