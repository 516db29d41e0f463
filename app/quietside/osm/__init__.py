"""OpenStreetMap extracts, their tags and the cell cache."""
