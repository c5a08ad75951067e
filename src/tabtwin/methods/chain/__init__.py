"""`chain`: each variable drawn in turn from a small network of the variables before it."""
