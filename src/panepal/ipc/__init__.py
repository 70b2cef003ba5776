"""How commands find a host and talk to it. The relay imports this, so it stays light."""
