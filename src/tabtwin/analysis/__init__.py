"""The user's own analysis: its formula, its design matrix, and its estimates from statsmodels."""
