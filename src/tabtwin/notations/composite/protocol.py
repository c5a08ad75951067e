"""What the structure of a composite cell must do."""

from collections.abc import Mapping
from typing import Protocol

import polars as pl

Texts = Mapping[str, pl.Series]  # the parts' cells as text, by their keys


class CellStructure(Protocol):
    """Each row is split on its own, and no cell can raise an error, so a structure is safe under a budget."""

    @property
    def keys(self) -> list[str]: ...

    def part_name(self, column: str, key: str) -> str: ...

    def split(self, cells: pl.Series) -> Texts: ...

    def join(self, parts: Texts) -> pl.Series: ...
