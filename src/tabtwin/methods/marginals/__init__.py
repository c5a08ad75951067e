"""`marginals`: a mixture of product distributions, fitted to noisy counts that are chosen as it goes."""
