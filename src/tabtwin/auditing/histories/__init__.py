"""The checks that need a person's rows together and in order."""
