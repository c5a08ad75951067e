"""Real identifiers or free text in the twin."""

import polars as pl
from scipy.stats import binom

from tabtwin.auditing.estimates import Layer, Level, share
from tabtwin.auditing.trio import Trio
from tabtwin.schema.spec import INVENTED

UNLIKELY = 1e-3
LONG_TEXT = 20  # characters from which a value is not met twice by chance
CROWDED = 0.2  # keys that fill this share of their range are a counter, which any tool's keys will hit


def _texts(values: pl.Series) -> pl.Series:
    if values.dtype.is_float() and (values == values.round()).all():
        values = values.cast(pl.Int64, strict=False)
    return values.drop_nulls().cast(pl.String).str.strip_chars().str.to_lowercase()


def _crowding(real: pl.Series) -> float:
    """The chance that a made-up key of the same shape is a real one."""
    numbers = real.str.extract(r"^[^0-9]*([0-9]{1,18})[^0-9]*$").cast(pl.Int64, strict=False)
    if numbers.has_nulls():
        return 0.0
    values = numbers.to_numpy()
    return float(numbers.n_unique() / (values.max() - values.min() + 1))


def audit_identifiers(trio: Trio, layer: Layer) -> None:
    layer.figures["identifiers"] = []
    for name, kind in ({name: column.kind for name, column in trio.columns.items()} | trio.absent).items():
        if kind in INVENTED and trio.train.frame[name].count():
            _audit_column(trio, name, layer, is_text=kind == "text")


def _audit_column(trio: Trio, name: str, layer: Layer, *, is_text: bool) -> None:
    real, fresh = _texts(trio.train.frame[name]), _texts(trio.holdout.frame[name])
    known, crowding = real.unique().implode(), _crowding(real)
    met = int(fresh.is_in(known).sum())
    baseline = met / max(len(fresh), 1)
    # Values may recur by nature, as common names do. People who recur only within the training rows are no excuse.
    repeats = met + (len(real) - real.n_unique()) * (is_text or met > 0)
    short = real.str.len_chars().to_numpy().mean() < LONG_TEXT
    chance = (1.2 * repeats + 3 * bool(repeats) + short) / (len(real) + len(fresh)) + 1.5 * crowding
    own = [] if name in trio.absent else [trio.synthetic.frame[name]]
    for column in [*own, *(trio.extra.get_columns() if crowding < CROWDED else [])]:
        twin = _texts(column)
        found = twin.filter(twin.is_in(known))
        if column.name != name and found.is_empty():
            continue
        level: Level = "pass"
        if len(found) and crowding < CROWDED and binom.sf(len(found) - 1, len(twin), min(chance, 1)) < UNLIKELY:
            level = "fail"
        elif len(found) > (0.1 + 2 * baseline) * len(twin) or (
            len(found) and not repeats and crowding * len(twin) < 0.05
        ):
            level = "warn"
        figure = share(len(found), len(twin), baseline=baseline)
        layer.figures["identifiers"].append({"column": column.name, "real_values": figure, "level": level})
        counter = " They may only be a counter that overlaps the real one." if crowding >= CROWDED else ""
        layer.report(
            level,
            f"Column {column.name} has {found.n_unique():,} value(s) from the real {name}.{counter}",
            "Do not hand this twin out as it is. Drop that column, or give it fresh values.",
        )
