"""The buildings and the ground of an area, as layers and pictures."""
