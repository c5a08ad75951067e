"""Members of a household who point at each other by their line, as at a spouse or a parent."""
