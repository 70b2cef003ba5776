"""Mail in three levels: `model` (plain values), `store` (files and SQL) and `service` (rules)."""
