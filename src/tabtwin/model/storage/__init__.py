"""The model file: `archive` is its container, `document` its layout, and `migration` reads the older formats."""
