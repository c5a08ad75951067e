"""Several tables at once: a folder of files, a workbook's sheets, a database, or a dict of frames."""
