"""The generators. Each sees a matrix of encoded variables and their marginals, never a frame or a file."""
