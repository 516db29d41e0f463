"""Measure how wrong each stage is."""
