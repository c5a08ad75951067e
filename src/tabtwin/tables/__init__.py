"""Reading and writing files, and the boundary to pandas and Polars frames."""
