"""What a model holds of a survey's design, and the last step of its sample."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, is_dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from tabtwin.arrays import GOLDEN_RATIO, Bools, Floats, Ints, Rng
from tabtwin.columns.column import Values
from tabtwin.columns.grid import Grid
from tabtwin.linked.surveys.calibration import Weighting
from tabtwin.linked.surveys.clusters import Clustering
from tabtwin.linked.surveys.rows import Place, SurveyRows
from tabtwin.model.invention import invented_values
from tabtwin.schema.spec import Design
from tabtwin.tables.frames import concatenated

SURVEY_STREAM = 2**43
ROWS_AT_ONCE = 200_000  # that are dealt and calibrated together, each time to their share of the totals

Frames = dict[str, pl.DataFrame]


@dataclass(frozen=True)
class Copy:
    """A column that repeats one of an owner's, which the design may change."""

    column: Place
    source: Place


@dataclass(frozen=True, kw_only=True)
class Survey:
    strata: list[Place] = field(default_factory=list)
    weightings: list[Weighting] = field(default_factory=list)
    clustering: Clustering | None = None
    cluster: Place | None = None  # with no `clustering`, it is a foreign key, which has its own rows
    copies: list[Copy] = field(default_factory=list)

    def design(self, *, is_lone: bool) -> Design:
        def names(places: list[Place]) -> list[str]:
            return [place.column if is_lone else ".".join(place) for place in places]

        weights = [one.weight for one in self.weightings]
        return Design(
            weight=names(weights), strata=names(self.strata), cluster=names([self.cluster] if self.cluster else [])
        )

    def of_table(self, name: str) -> "Survey":
        """Of a lone table that gets this name."""
        renamed: Survey = _moved(self, name)
        return renamed

    def scaled(self, factor: float) -> "Survey":
        """For this many times the people."""
        weightings = [
            one
            if one.is_given
            else replace(
                one, margins=[replace(own, totals=own.totals * factor, sigma=own.sigma * factor) for own in one.margins]
            )
            for one in self.weightings
        ]
        return replace(self, weightings=weightings)


@dataclass(frozen=True, kw_only=True)
class SurveySample:
    survey: Survey
    rows_of: Callable[[Frames], SurveyRows]
    expected: Mapping[str, float]  # the rows of each table that are drawn
    real: Mapping[str, int]
    seed: int
    is_whole: bool  # no condition narrows it, so that it stands for the whole population
    population: float | None = None  # the rows of the first weight's table that are kept, by their weights

    def finished(self, batches: Iterator[Frames]) -> Iterator[Frames]:
        done = dict.fromkeys(self.expected, 0.0)
        clusters = 0
        for number, (frames, is_last) in enumerate(_gathered(batches)):
            rng = np.random.default_rng([self.seed, SURVEY_STREAM, number])
            spans = {}
            for table in (one.weight.table for one in self.survey.weightings):
                share = frames[table].height / max(self.expected[table], 1)
                spans[table] = done[table], 1.0 if is_last else done[table] + share
                done[table] += share
            if self.population is not None:
                frames = self._thinned(frames, spans, rng)
            frames, dealt = self._with_clusters(frames, clusters, rng)
            clusters += int(dealt.max(initial=-1)) + 1
            yield self._with_copies(self._with_weights(frames, spans, dealt, rng))

    def _with_copies(self, frames: Frames) -> Frames:
        rows = self.rows_of(frames)
        frames = dict(frames)
        for copy in self.survey.copies:
            table, name = copy.column
            if (above := rows.lineage(table).get(copy.source.table)) is not None and len(above):
                own = frames[table][name]
                cells = (
                    frames[copy.source.table][copy.source.column].gather(above.clip(0)).cast(own.dtype, strict=False)
                )
                frames[table] = frames[table].with_columns(cells.zip_with(pl.Series(above >= 0), own).alias(name))
        return frames

    def _with_clusters(self, frames: Frames, before: int, rng: Rng) -> tuple[Frames, Ints]:
        clustering = self.survey.clustering
        if clustering is None or frames[clustering.cluster.table].is_empty():
            return frames, np.zeros(0, np.int64)
        table, name = clustering.cluster
        rows = self.rows_of(frames)
        clusters, models = clustering.dealt(rows, rng)
        places = before + np.arange(clusters.max() + 1)
        columns = {name: rows.models[table].columns[name]}
        filled: Values = {name: np.zeros(len(places))}
        made = invented_values(columns, filled, places=places, seed=self.seed, rng=rng, known=pl.DataFrame())
        names = made[name].gather(clusters)
        frame = frames[table]
        cells = names.cast(frame[name].dtype).set(frame[name].is_null(), None).alias(name)
        fixed = [frame[place.column].gather(models) for place in clustering.fixed]
        return frames | {table: frame.with_columns(cells, *fixed)}, clusters

    def _groups(self, rows: SurveyRows, weighting: Weighting, clusters: Ints) -> Ints:
        table = weighting.weight.table
        if weighting.shared_by == "cluster" and self.survey.clustering and len(clusters):
            return np.asarray(clusters[rows.lineage(table)[self.survey.clustering.cluster.table]])
        return rows.lineage(table)[table] if weighting.shared_by == "row" else rows.people(table)

    def _weights(self, rows: SurveyRows, weighting: Weighting, span: tuple[float, float], groups: Ints) -> Floats:
        table = weighting.weight.table
        if not self.is_whole:
            return rows.weights(weighting.weight)
        if not weighting.margins:
            return rows.weights(weighting.weight) * self.real[table] / max(self.expected[table], 1)
        return weighting.calibrated(rows, groups, span[1] - span[0])

    def _with_weights(self, frames: Frames, spans: dict[str, tuple[float, float]], clusters: Ints, rng: Rng) -> Frames:
        rows = self.rows_of(frames)
        frames = dict(frames)
        for weighting in (one for one in self.survey.weightings if frames[one.weight.table].height):
            table, name = weighting.weight
            column = rows.models[table].columns[name]
            groups = self._groups(rows, weighting, clusters)
            drawn = rows.values(weighting.weight, table)
            if self.population is None:
                weights = _rounded(self._weights(rows, weighting, spans[table], groups), groups, column.grid, rng)
                weights = np.where(np.isnan(column.quantities(drawn)), drawn, weights)
            else:
                weights = np.ones(len(drawn))
            cells = pl.Series(name, weights, nan_to_null=True).cast(frames[table][name].dtype)
            frames[table] = frames[table].with_columns(cells)
        return frames

    def _thinned(self, frames: Frames, spans: dict[str, tuple[float, float]], rng: Rng) -> Frames:
        """People by systematic sampling, each with a chance in proportion to their weight."""
        assert self.population is not None
        weighting = self.survey.weightings[0]
        table = weighting.weight.table
        rows = self.rows_of(frames)
        if frames[table].is_empty():
            return frames
        people = rows.people(table)
        sizes = np.bincount(people)
        start, end = (round(self.population * share) for share in spans[table])
        weights = np.bincount(people, self._weights(rows, weighting, spans[table], people)) / sizes
        is_kept = _systematic(weights, sizes, end - start, rng)[people]
        *_, (top, above) = rows.lineage(table).items()
        is_top_kept = np.isin(np.arange(frames[top].height), above[is_kept])
        return {
            name: frame.filter(np.append(is_top_kept, False)[own[top]]) if top in (own := rows.lineage(name)) else frame
            for name, frame in frames.items()
        }


def _moved(value: Any, table: str) -> Any:
    if isinstance(value, Place):
        return Place(table, value.column)
    if isinstance(value, list):
        return [_moved(one, table) for one in value]
    if is_dataclass(value) and not isinstance(value, type):
        return replace(value, **{name: _moved(own, table) for name, own in vars(value).items()})
    return value


def _systematic(weights: Floats, sizes: Ints, rows: int, rng: Rng) -> Bools:
    chances = weights.copy()
    for _ in range(20):
        chances = np.minimum(chances * rows / max(float(chances @ sizes), 1e-300), 1)
    order = np.lexsort((weights, sizes))
    passed = np.floor(rng.random() + np.append(0, np.cumsum(chances[order])))
    is_kept = np.empty(len(weights), bool)
    is_kept[order] = np.diff(passed) > 0
    return is_kept


def _rounded(weights: Floats, groups: Ints, grid: Grid | None, rng: Rng) -> Floats:
    """To the real decimals, up or down by lot, so that whole numbers keep the totals too."""
    if grid is None or grid.decimals is None:
        return weights
    lots = (rng.random() + GOLDEN_RATIO * groups) % 1
    return np.asarray(np.floor(weights * 10.0**grid.decimals + lots.clip(1e-3, 1 - 1e-3)) / 10.0**grid.decimals)


def _gathered(batches: Iterator[Frames]) -> Iterator[tuple[Frames, bool]]:
    """Batches of at least `ROWS_AT_ONCE`, unless that is all there are, and whether each is the last."""
    full: list[Frames] = []
    filling: list[Frames] = []
    for batch in batches:
        filling.append(batch)
        if sum(frame.height for one in filling for frame in one.values()) >= ROWS_AT_ONCE:
            if full:
                yield concatenated(full), False
            full, filling = filling, []
    yield concatenated(full + filling), True
