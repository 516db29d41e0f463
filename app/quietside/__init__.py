"""How road traffic sounds at a home, on its loud side and on its quiet side."""
