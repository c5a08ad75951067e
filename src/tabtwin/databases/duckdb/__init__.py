"""DuckDB, through its own library and Arrow."""
