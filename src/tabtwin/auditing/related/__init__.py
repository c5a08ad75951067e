"""The audit of several tables: each table, each link, and whole people."""
