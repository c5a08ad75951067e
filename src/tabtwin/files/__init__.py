"""The file formats: delimited text, Parquet, workbooks and statistics files."""
