"""A cohort's outcomes beside its indicators: correlations, and the graph of evidence."""
