"""Features, and the scoring of each method, from arrays alone."""
