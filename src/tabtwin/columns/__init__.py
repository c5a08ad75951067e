"""One column to numbers and back: codes, grids, marginals, dates and identifiers."""
