"""What each column is: kinds, inference and the TOML file."""
