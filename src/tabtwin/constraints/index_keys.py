"""What an index compares of each row, as a hash."""

import polars as pl

from tabtwin.tables.definitions import Index, TableDefinition
from tabtwin.tables.names import inner_name

# Collations take these letters for accented ones or for pairs, though Unicode does not decompose them.
LETTERS = {"ß": "ss", "æ": "ae", "œ": "oe", "ø": "o", "ł": "l", "đ": "d", "ð": "d", "ħ": "h", "ı": "i", "ς": "σ"}  # noqa: RUF001


def key_hashes(frame: pl.DataFrame, index: Index, definition: TableDefinition) -> pl.Series:
    """Missing for the rows that the index does not constrain. An exclusion's range is no part of it."""
    parts = [computed(sql, definition, frame) for sql in index.expressions]
    parts = parts or [frame[inner_name(name)] for name in index.columns]
    parts = [part for part in parts if part is None or not (index.without_overlaps and part.dtype == pl.Struct)]
    applies = computed(index.where, definition, frame) if index.where else pl.Series([True])
    known = [part for part in parts if part is not None]
    if applies is None or len(known) < len(parts) or not (known or index.without_overlaps):
        return pl.repeat(None, frame.height, dtype=pl.UInt64, eager=True)
    collations = [column.collation for column in definition.columns if column.name in index.columns]
    keys = pl.DataFrame({str(place): folded(part, collations) for place, part in enumerate(known)})
    keys = keys if known else pl.zeros(frame.height, eager=True).to_frame()
    is_compared = keys.select(pl.all_horizontal(pl.all().is_not_null()) | (not index.nulls_distinct)).to_series()
    return keys.hash_rows().set(~(is_compared & applies.cast(pl.Boolean).fill_null(False)), None)


def computed(sql: str, definition: TableDefinition, frame: pl.DataFrame) -> pl.Series | None:
    from tabtwin.constraints.evaluation import evaluated  # sqlglot takes time to import

    return evaluated(sql, definition.system, frame, as_key=True)


def folded(values: pl.Series, collations: list[str]) -> pl.Series:
    """Texts without letter case, accents and trailing spaces, which the collation of any target may ignore."""
    if values.dtype != pl.String:
        return values
    texts = values.str.to_lowercase()
    if texts.str.contains("[^ -~]").any():
        if any(name.endswith("general_ci") for name in collations):  # these of MySQL's give each letter one weight
            texts = texts.str.replace_all("ß", "s").str.replace_all(r"[^\x00-\uffff]", "\ufffd")
        texts = texts.str.normalize("NFKD").str.replace_all(r"[\p{Mn}\p{Cf}]", "").str.replace_many(LETTERS)
    return texts.str.strip_chars_end(" ")
