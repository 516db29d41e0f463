"""Noise maps, traffic maps, scenarios and barrier design."""
