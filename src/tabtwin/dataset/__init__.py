"""A dataset is tables, their primary and foreign keys, and the person. `resolving` settles those."""
