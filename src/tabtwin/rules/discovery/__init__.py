"""Finding rules that every row keeps, and that chance would not."""

EVIDENCE = 25.0  # a rule is believed when unrelated columns would keep it with a chance below exp(-EVIDENCE)
