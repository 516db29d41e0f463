"""The features and the trees that stand in for full ray tracing and pass-by simulation."""
