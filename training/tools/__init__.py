"""Checks of the optional tools for measurements and studies."""
