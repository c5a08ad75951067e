"""The ways in which a cell is written: numbers, dates, units and parts. Each has a parser and a printer."""
