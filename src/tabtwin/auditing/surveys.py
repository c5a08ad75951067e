"""A survey's weighted estimates in the real data and in the twin, with errors that allow for the design."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from tabtwin.analysis.design import as_labels, has_label
from tabtwin.analysis.sampling_design import SamplingDesign
from tabtwin.arrays import Floats, Ints
from tabtwin.auditing.estimates import sure_among
from tabtwin.auditing.levels import Level, Thresholds, worst
from tabtwin.auditing.own_view import numbered_people
from tabtwin.auditing.related.analyses import weighted_rows
from tabtwin.auditing.tables import SHOWN_FROM
from tabtwin.dataset.resolving import Dataset
from tabtwin.errors import TabtwinError
from tabtwin.schema.headers import Header
from tabtwin.schema.personal_labels import personal_labels
from tabtwin.schema.resolve import resolve
from tabtwin.schema.spec import LABELS, ColumnSchema, Design, Schema
from tabtwin.tables.retyping import aligned
from tabtwin.tables.splitting import split_like
from tabtwin.tables.table import Table

MOST_COLUMNS = 40
MOST_LABELS = 4  # of a column
MOST_STRATA = 100
FEW_VALUES = 6  # so few whole numbers are the codes of answers
# By how much an estimate must be off to matter: a mean in deviations of its column, and a total as a share of itself.
MATERIAL = Thresholds(warn=0.05, fail=0.2)
DESIGN_EFFECT_RATIO = 2
LEAST_EFFECT = 0.1  # below it, the strata fix the estimate


@dataclass(frozen=True, kw_only=True)
class WeightedPair:
    column: str
    title: str
    is_total: bool
    real: float
    real_error: float
    twin: float
    twin_error: float
    scale: float
    real_effect: float = np.nan
    twin_effect: float = np.nan

    def level(self, tests: int) -> Level:
        distance = abs(self.twin - self.real) if np.isfinite(self.twin) else np.inf
        if distance <= sure_among(tests) * np.hypot(self.real_error, np.nan_to_num(self.twin_error)):
            return "pass"
        return Thresholds(warn=MATERIAL.warn * self.scale, fail=MATERIAL.fail * self.scale).level(distance)


@dataclass(frozen=True, kw_only=True)
class SurveyResults:
    table: str
    design: Design
    pairs: list[WeightedPair]
    freedom: int = 0
    failure: str | None = None  # why the twin has no estimates

    @property
    def levels(self) -> list[Level]:
        return [pair.level(len(self.pairs)) for pair in self.pairs]

    @property
    def level(self) -> Level:
        return "fail" if self.failure else worst(*self.levels)

    @property
    def design_effects(self) -> tuple[float, float] | None:
        """The geometric means, real and synthetic."""
        effects = np.array([(one.real_effect, one.twin_effect) for one in self.pairs]).reshape(-1, 2)
        effects = effects[(effects > LEAST_EFFECT).all(axis=1)]
        if not len(effects):
            return None
        real, twin = np.exp(np.log(effects).mean(axis=0))
        return float(real), float(twin)

    @property
    def unlike_effects(self) -> list[WeightedPair]:
        """Those whose design effect is clearly another in the twin, the worst first."""
        # The log of a variance with so many degrees of freedom has a variance of about 2 over them.
        by_chance = sure_among(max(len(self.pairs), 1)) * (4 / max(self.freedom, 1)) ** 0.5
        both = [pair for pair in self.pairs if pair.real_effect > LEAST_EFFECT and pair.twin_effect > LEAST_EFFECT]
        apart = [(abs(np.log(pair.twin_effect / pair.real_effect)), pair) for pair in both]
        apart.sort(key=lambda one: -one[0])
        return [pair for distance, pair in apart if distance > max(by_chance, np.log(DESIGN_EFFECT_RATIO))]


def without_weights(schema: Schema) -> Schema:
    """A twin's weights are calibrated, and so are judged by the estimates that they give, and not cell by cell."""
    weights = schema.design.weight
    off = [text for text in schema.rules.off if text not in weights]
    columns = schema.columns | dict.fromkeys(weights, ColumnSchema("drop"))
    return replace(schema, columns=columns, rules=replace(schema.rules, off=off))


def measure_surveys(real: Dataset, twin: Dataset, declared: Schema, *, with_totals: bool) -> list[SurveyResults]:
    """Of each table with a weight or, if none has one, of that with the clusters or the strata."""
    if real.structure.is_lone:
        name = real.structure.person
        own = [(name, real.tables[name], twin.tables[name], declared)] * bool(declared.design.columns)
    else:
        designs = {name: real.schemas[name].own.design for name in real.structure.shown}
        names = [name for name in designs if designs[name].weight] or [
            name for name in designs if designs[name].columns
        ]
        joined = {name: weighted_rows([real, twin], name) for name in names}
        own = [(name, tables[0], tables[1], schema) for name, (tables, schema) in joined.items()]
    return [_measured(*one, with_totals=with_totals) for one in own]


def _measured(name: str, real: Table, twin: Table, declared: Schema, *, with_totals: bool) -> SurveyResults:
    real, schema = resolve(real, replace(declared, order=None), quiet=True)
    design = schema.design
    twin = split_like(twin, real.layout.composites)
    shared = real.with_rows(real.frame.select(cells for cells in real.frame if cells.name in twin.frame))
    words = {column: list(map(str, own.missing)) for column, own in schema.columns.items()}
    frames = real.frame, aligned(twin, shared, words, loose=shared.frame.columns)
    people = numbered_people(real.frame, schema)
    try:
        ours = SamplingDesign.of(frames[0], design, people)
        theirs = SamplingDesign.of(frames[1], design, numbered_people(frames[1], schema))
    except TabtwinError as fault:
        return SurveyResults(table=name, design=design, pairs=[], failure=str(fault))
    pairs = []
    strata = [_strata(frame, design) for frame in frames]
    for label in [None, *_common(strata[0], people, MOST_STRATA)] if with_totals and design.weight else ():
        cells = [np.ones(len(one)) if label is None else has_label(one, label) for one in strata]
        (total, error), (twin_total, twin_error) = ours.total(cells[0]), theirs.total(cells[1])
        pairs.append(
            WeightedPair(
                column=design.weight[0],
                title=f"Total of {label or 'all'}",
                is_total=True,
                real=total,
                real_error=error,
                twin=twin_total,
                twin_error=twin_error,
                scale=total,
            )
        )
    compared = [one for one in schema.columns if one not in design.columns and one in frames[1]]
    for column in compared[:MOST_COLUMNS]:
        for title, (own, other) in _measures(column, schema.columns[column], frames, people):
            (mean, error, effect), (twin_mean, twin_error, twin_effect) = ours.mean(own), theirs.mean(other)
            if np.isfinite(mean) and np.nanstd(own) > 0:
                pairs.append(
                    WeightedPair(
                        column=column,
                        title=title,
                        is_total=False,
                        real=mean,
                        real_error=error,
                        twin=twin_mean,
                        twin_error=twin_error,
                        scale=float(np.nanstd(own)),
                        real_effect=effect,
                        twin_effect=twin_effect,
                    )
                )
    return SurveyResults(table=name, design=design, pairs=pairs, freedom=ours.freedom)


def _strata(frame: pl.DataFrame, design: Design) -> pl.Series:
    names = [f"{name} = " + as_labels(frame[name]).fill_null("empty") for name in design.strata]
    if not names:
        return pl.Series(dtype=pl.String).extend_constant(None, frame.height)
    return pl.select(pl.concat_str(names, separator=", ")).to_series()


def _common(cells: pl.Series, people: Ints, most: int) -> list[str]:
    """The commonest labels that a report may show."""
    holders = pl.DataFrame({"label": as_labels(cells), "people": people}).drop_nulls().group_by("label").n_unique()
    labels = holders.filter(pl.col("people") >= SHOWN_FROM).sort("people", "label", descending=[True, False])["label"]
    return sorted(labels.filter(~personal_labels(labels, Header(cells.name))).head(most))


def _measures(
    name: str, column: ColumnSchema, frames: tuple[pl.DataFrame, pl.DataFrame], people: Ints
) -> Iterator[tuple[str, list[Floats]]]:
    cells = frames[0][name]
    if column.kind in LABELS or (column.kind == "integer" and cells.n_unique() <= FEW_VALUES):
        labels = _common(cells, people, MOST_LABELS)
        for label in labels[-1:] if cells.drop_nulls().n_unique() == 2 else labels:
            yield f"Share of {name} = {label}", [has_label(frame[name], label) for frame in frames]
    elif column.kind in ("number", "integer") and len(np.unique(people[cells.is_not_null().to_numpy()])) >= SHOWN_FROM:
        codes = [float(code) for code in column.missing if not isinstance(code, str)]
        numbers = [frame[name].cast(pl.Float64, strict=False).to_numpy() for frame in frames]
        yield f"Mean of {name}", [np.where(np.isin(own, codes) | np.isinf(own), np.nan, own) for own in numbers]
