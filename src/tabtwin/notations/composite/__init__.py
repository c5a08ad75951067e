"""Cells with parts. Inside tabtwin each part is a column; they are joined again on the way out."""
