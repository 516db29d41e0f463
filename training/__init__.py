"""Fit and validate the models that Quietside ships."""
