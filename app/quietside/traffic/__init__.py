"""Flow, speed and share of heavy vehicles on every road, from the map alone."""
