"""SQLite, PostgreSQL, MySQL and DuckDB, as sources and as targets."""
