"""Small helpers for text that people read."""

from collections.abc import Sequence


def printable(text: str) -> str:
    """Text from a table must not move the cursor or recolour a terminal."""
    return "".join(letter if letter.isprintable() or letter == "\n" else "\ufffd" for letter in text)


def aligned_rows(rows: Sequence[Sequence[str]], numbers_from: int | None = None) -> list[str]:
    """Cells padded into columns; those from `numbers_from` on are set to the right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    first_right = len(widths) if numbers_from is None else numbers_from
    return [
        "  ".join(
            cell.rjust(width) if at >= first_right else cell.ljust(width)
            for at, (cell, width) in enumerate(zip(row, widths, strict=True))
        ).rstrip()
        for row in rows
    ]
