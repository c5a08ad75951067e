"""Whole jobs, as the commands and the library offer them."""
