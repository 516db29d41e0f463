"""Choosing among indicators, after sections 4 and 5 of Equal-Life's report D3.6. It needs the `study` extra."""
