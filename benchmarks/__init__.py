"""How fast Quietside is, measured through its own command and service."""
