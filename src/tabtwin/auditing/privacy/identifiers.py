"""Real identifiers or free text in the twin."""

import math

import numpy as np
import polars as pl
from scipy.stats import binom

from tabtwin.auditing.estimates import Layer, Level, share
from tabtwin.auditing.privacy.people import OVERLAP
from tabtwin.auditing.trio import Rows, Trio
from tabtwin.schema.headers import Header
from tabtwin.schema.personal_labels import personal_labels
from tabtwin.schema.spec import INVENTED

UNLIKELY = 1e-3
LONG_TEXT = 20  # characters from which a value is not met twice by chance
LONGEST_KEY = 200
CROWDED = 0.2  # keys that fill this share of their range are a counter, which any tool's keys will hit


def _texts(values: pl.Series) -> pl.Series:
    if values.dtype.is_float() and (values == values.round()).all():
        values = values.cast(pl.Int64, strict=False)
    return values.drop_nulls().cast(pl.String).str.strip_chars().str.to_lowercase()


def _cores(values: pl.Series) -> pl.Series:
    """What stays of a value when its words are reordered, or its e-mail domain is masked."""
    texts = _texts(values).str.replace(r"^([^@\s]+)@[^@\s]+$", "${1}@")
    if not texts.str.contains(r"\p{L},? \p{L}").any():
        return texts
    return texts.str.extract_all(r"[^\s,]+").list.sort().list.join(" ")


def crowding(real: pl.Series) -> float:
    """The chance that a made-up key of the same shape is a real one, if letter case is ignored."""
    keys = _texts(real).unique()
    numbers = keys.str.extract(r"^[^0-9]*([0-9]{1,18})[^0-9]*$").cast(pl.Int64, strict=False)
    if not numbers.has_nulls() and keys.str.replace("[0-9]+", "").n_unique() == 1:
        return float(len(keys) / (np.ptp(numbers.to_numpy()) + 1))
    length = keys.str.len_chars().mode().sort()[0]
    usual = keys.filter(keys.str.len_chars() == length)
    if len(usual) < 20 or length > LONGEST_KEY:
        return 0.0
    shares = [usual.str.slice(place, 1).value_counts(normalize=True, name="\0")["\0"] for place in range(length)]
    return min(len(usual) * math.prod(float(one.dot(one) or 0) for one in shares), 1.0)


def audit_identifiers(trio: Trio, layer: Layer) -> None:
    layer.figures["identifiers"] = []
    kinds = {name: column.kind for name, column in trio.columns.items()} | trio.absent
    invented = {name: kind for name, kind in kinds.items() if kind in INVENTED}
    for name, kind in (trio.view.personal | invented).items():
        if trio.train.frame[name].count():
            _audit_column(trio, name, layer, is_text=kind == "text")
    for name in trio.names:
        if name not in trio.view.personal and trio.train.frame[name].dtype == pl.String:
            _audit_labels(trio, name, layer)


def _audit_labels(trio: Trio, name: str, layer: Layer) -> None:
    """The holdout has the same labels, so it is no control for these."""
    labels = trio.train.frame[name].drop_nulls().unique()
    labels = labels.filter(labels.is_in(trio.synthetic.frame[name].cast(pl.String).implode()))
    if count := int(personal_labels(labels, Header(name)).sum()):
        layer.report(
            "warn",
            f"Column {name} has {count:,} real label(s) with what looks like a name, an address or a phone number.",
            "Read that column's labels, and remove those that name someone.",
        )


def _once_a_person(rows: Rows, name: str) -> pl.Series:
    """A person's own repeats say nothing about how often strangers share a value."""
    pairs = pl.DataFrame({"person": rows.people, "value": rows.frame[name]})
    return _cores(pairs.unique(maintain_order=True)["value"])


def _audit_column(trio: Trio, name: str, layer: Layer, *, is_text: bool) -> None:
    real = _once_a_person(trio.train, name)
    is_fresh = ~trio.is_member[trio.holdout.people]
    # Strangers who share a key by chance are taken for one person, so a few such show how often that happens.
    fresh = _once_a_person(trio.holdout.take(np.flatnonzero(is_fresh | (is_fresh.mean() > 1 - OVERLAP))), name)
    known = real.unique().implode()
    crowded = crowding(real)
    met = int(fresh.is_in(known).sum())
    baseline = met / max(len(fresh), 1)
    # Values may recur by nature, as common names do. People who recur only within the training rows are no excuse.
    repeats = met + (len(real) - real.n_unique()) * (is_text or met > 0)
    short = real.str.len_chars().to_numpy().mean() < LONG_TEXT
    chance = (1.2 * repeats + 3 * bool(repeats) + short) / (len(real) + len(fresh)) + 1.5 * crowded
    own = [_once_a_person(trio.synthetic, name).alias(name)] if name in trio.synthetic.frame else []
    for twin in [*own, *map(_cores, trio.extra.get_columns() if crowded < CROWDED else [])]:
        found = twin.filter(twin.is_in(known))
        if twin.name != name and found.is_empty():
            continue
        level: Level = "pass"
        if len(found) and crowded < CROWDED and binom.sf(len(found) - 1, len(twin), min(chance, 1)) < UNLIKELY:
            level = "fail"
        elif len(found) > (0.1 + 2 * baseline) * len(twin) or (
            len(found) and not repeats and crowded * len(twin) < 0.05
        ):
            level = "warn"
        figure = share(len(found), len(twin), baseline=baseline)
        layer.figures["identifiers"].append({"column": twin.name, "real_values": figure, "level": level})
        counter = " They may only be a counter that overlaps the real one." if crowded >= CROWDED else ""
        layer.report(
            level,
            f"Column {twin.name} has {found.n_unique():,} value(s) from the real {name}.{counter}",
            "Do not hand this twin out as it is. Drop that column, or give it fresh values.",
        )
