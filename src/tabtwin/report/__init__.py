"""An audit or a comparison, as a few lines of text and as one HTML page."""
