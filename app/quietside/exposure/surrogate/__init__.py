"""The fast engine: a rough survey of the paths, corrected and completed by trees."""
