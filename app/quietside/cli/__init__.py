"""The command line. Its modules import the numerical libraries late, so that help appears at once."""
