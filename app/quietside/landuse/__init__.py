"""Land-use models of measured sound, after Haselhoff et al. It needs the `study` extra."""
