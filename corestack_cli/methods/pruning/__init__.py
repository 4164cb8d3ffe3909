"""S1: which models to retain, by their similarity and by their worth."""
