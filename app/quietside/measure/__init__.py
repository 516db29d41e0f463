"""From measured sound to indicators, clusters, insulation and patterns. It needs the `measure` extra."""
