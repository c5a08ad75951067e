"""Related tables: each is drawn as the sequences of its owners, given what its links lead to."""
