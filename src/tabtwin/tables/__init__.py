"""A typed table in memory or in parts, its layout, and what a reader or a writer of one must do."""
