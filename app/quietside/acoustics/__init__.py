"""Road traffic emission, outdoor propagation and pass-by simulation. Arrays in, arrays out."""
