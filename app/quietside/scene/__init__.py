"""One grid cell's geometry and sources, and their cache."""
