"""The words for what an audit found, and for what to do about it."""
