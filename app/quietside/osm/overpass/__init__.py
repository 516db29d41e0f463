"""Map data for places outside the extracts, downloaded in fixed tiles."""
