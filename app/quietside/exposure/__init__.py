"""From a coordinate to the indicators of its façades."""
