"""Several tables at once: a folder of files, a workbook's sheets, or a dict of frames."""
