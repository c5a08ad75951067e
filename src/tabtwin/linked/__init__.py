"""Histories and related tables: a tree of one-table models, each drawn given a context."""
