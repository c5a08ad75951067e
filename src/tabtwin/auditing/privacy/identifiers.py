"""Real identifiers or free text in the twin."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy.stats import binom

from tabtwin.auditing.privacy.people import FEW_OVERLAPPING
from tabtwin.auditing.rows import AuditRows
from tabtwin.auditing.tables import AuditTables
from tabtwin.schema.headers import Header
from tabtwin.schema.personal_data import personal_shape
from tabtwin.schema.personal_labels import personal_labels
from tabtwin.schema.spec import INVENTED

LONG_TEXT = 20  # characters from which a value is not met twice by chance
LONGEST_KEY = 200
CROWDED = 0.2  # keys that fill this share of their range are a counter, which any tool's keys will hit


@dataclass(frozen=True, kw_only=True)
class RealValues:
    """Values of the training rows' `source` in one of the twin's columns."""

    column: str
    source: str
    searched: int
    found: int
    distinct: int  # of those found
    holdout_share: float  # of other real people who have such a value
    strangers_share_values: bool
    crowding: float
    p_value: float
    is_shared_number: bool  # a bare one that was only guessed to be a key, and that the holdout has as often

    @property
    def is_counter(self) -> bool:
        return self.crowding >= CROWDED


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


def measure_identifiers(tables: AuditTables) -> list[RealValues]:
    kinds = {name: column.kind for name, column in tables.columns.items()} | tables.absent
    invented = {name: kind for name, kind in kinds.items() if kind in INVENTED}
    results: list[RealValues] = []
    for name, kind in (tables.view.personal | invented).items():
        if tables.train.frame[name].count():
            results += _real_values(tables, name, is_text=kind != "identifier")
    return results


def count_personal_labels(tables: AuditTables) -> dict[str, int]:
    """The holdout has the same labels, so it is no control for these."""
    counts = {}
    for name in tables.names:
        if name in tables.view.personal or tables.train.frame[name].dtype != pl.String:
            continue
        labels = tables.train.frame[name].unique().drop_nulls()
        labels = labels.filter(labels.is_in(tables.synthetic.frame[name].unique().cast(pl.String).implode()))
        if count := int(personal_labels(labels, Header(name), None).sum()):
            counts[name] = count
    return counts


def _once_a_person(rows: AuditRows, name: str) -> pl.Series:
    """A person's own repeats say nothing about how often strangers share a value."""
    if rows.people_count == len(rows):
        return _cores(rows.frame[name])
    pairs = pl.DataFrame({"person": rows.people, "value": rows.frame[name]})
    return _cores(pairs.unique(maintain_order=True)["value"])


def _real_values(tables: AuditTables, name: str, *, is_text: bool) -> Iterator[RealValues]:
    """In the twin's column of that name, and in any that only the twin has."""
    real = _once_a_person(tables.train, name)
    is_fresh = ~tables.is_member[tables.holdout.people]
    # Strangers who share a key by chance are taken for one person, so a few such show how often that happens.
    has_few_members = is_fresh.mean() > 1 - FEW_OVERLAPPING
    fresh = _once_a_person(tables.holdout if has_few_members else tables.holdout.take(np.flatnonzero(is_fresh)), name)
    known = real.unique().implode()
    crowded = crowding(real)
    met = int(fresh.is_in(known).sum())
    # Values may recur by nature, as common names do. People who recur only within the training rows are no excuse.
    # By Good and Turing, a fresh value is a known one as often as a known one is another's too.
    repeats = met + (int(real.is_duplicated().sum()) if is_text or met else 0)
    is_short = real.str.len_chars().to_numpy().mean() < LONG_TEXT
    # Both estimates get room for their own error, so that chance alone gives no fail.
    chance = (1.2 * repeats + 3 * bool(repeats) + is_short) / (len(real) + len(fresh)) + 1.5 * crowded
    columns = [_once_a_person(tables.synthetic, name).alias(name)] if name in tables.synthetic.frame else []
    is_guess = not (tables.schema.columns[name].is_owners_word if name in tables.schema.columns else True)
    is_bare = tables.train.frame[name].dtype.is_numeric() and not personal_shape(tables.train.frame[name])
    shared = _cores(tables.holdout.frame[name]).is_in(known).sum() / len(tables.holdout)
    if crowded < CROWDED:
        columns += map(_cores, tables.extra.get_columns())
    for twin in columns:
        found = twin.filter(twin.is_in(known))
        if twin.name == name or len(found):
            yield RealValues(
                column=twin.name,
                source=name,
                searched=len(twin),
                found=len(found),
                distinct=found.n_unique(),
                holdout_share=met / max(len(fresh), 1),
                strangers_share_values=repeats > 0,
                crowding=crowded,
                p_value=float(binom.sf(len(found) - 1, len(twin), min(chance, 1))),
                is_shared_number=is_guess and is_bare and 2 * shared * len(twin) > len(found),
            )
