"""Results as plain data, which is what the JSON holds and the pages show. Its keys are released."""
