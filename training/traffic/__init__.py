"""Fit the traffic model to counts, and measure it on counts that it has not seen."""
