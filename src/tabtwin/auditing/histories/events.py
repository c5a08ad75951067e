"""What a reader of event logs looks at: the commonest paths, and how often and how soon each label comes."""

from dataclasses import dataclass

import numpy as np

from tabtwin.agreement import row_keys
from tabtwin.arrays import Floats, Ints
from tabtwin.auditing.histories.arranging import HistoryTables, in_days
from tabtwin.auditing.histories.profiles import BAND, FEWEST_PEOPLE
from tabtwin.columns.grid import DAY
from tabtwin.rules.across import change
from tabtwin.rules.discovery.across import Histories

MOST_PATHS = 8
PATH_ROWS = (8, 5, 3, 2)  # the longest of these is shown at which the paths cover enough people
LEAST_COVERED = 0.2
MOST_LABELS = 12
Pair = tuple[float | None, float | None]  # real and synthetic; None where too few people have it


@dataclass(frozen=True, kw_only=True)
class Path:
    labels: list[str]
    goes_on: bool
    people: Pair  # the share whose history begins so


@dataclass(frozen=True, kw_only=True)
class LabelFigures:
    label: str
    people: Pair  # the share that ever has it
    repeats: Pair  # the share of its rows that are not a person's first with it
    gap: Pair  # the usual time since the row before
    wait: Pair  # and that since the last time with this label


@dataclass(frozen=True, kw_only=True)
class EventProfile:
    column: str
    unit: str | None  # of the times; None with no time
    repeats: Pair  # the share of all rows whose label the person has had
    paths: list[Path]
    labels: list[LabelFigures]


def profile_events(histories: HistoryTables) -> EventProfile | None:
    name, real = histories.event_column, histories.train
    if name is None:
        return None
    sides = real, histories.twin
    codes, holders = np.unique(real.values[name][real.sequences.before_with(real.values[name]) < 0], return_counts=True)
    shown = [
        code
        for code in codes[np.argsort(-holders, kind="stable")][: min(MOST_LABELS, np.sum(holders >= FEWEST_PEOPLE))]
        if not np.isnan(code)
    ]
    figures = [_figures(one, name, shown) for one in sides]
    labels = [
        LabelFigures(
            label=histories.tables.shown(name, code),
            people=(own[0], twin[0]),
            repeats=(own[1], twin[1]),
            gap=(own[2], twin[2]),
            wait=(own[3], twin[3]),
        )
        for code, own, twin in zip(shown, *figures, strict=True)
    ]
    real_repeats, twin_repeats = (float(np.mean(one.sequences.before_with(one.values[name]) >= 0)) for one in sides)
    return EventProfile(
        column=name,
        unit=real.time and ("days" if in_days(real.columns[real.time]) else real.time),
        repeats=(real_repeats, twin_repeats),
        paths=_paths(histories, name),
        labels=labels,
    )


def _figures(real: Histories, name: str, codes: list[float]) -> list[list[float | None]]:
    before = real.sequences.before_with(real.values[name])
    gaps = waits = np.full(len(before), np.nan)
    if real.time:
        unit = DAY if in_days(real.columns[real.time]) else 1
        gaps = real.values[change(real.time)] / unit
        waits = np.where(before < 0, np.nan, real.values[real.time] - real.values[real.time][before]) / unit
    figures: list[list[float | None]] = []
    for code in codes:
        rows = np.flatnonzero(real.values[name] == code)
        times = [_usual(own[rows], real.sequences.owners[rows]) for own in (gaps, waits)]
        repeats = float(np.mean(before[rows] >= 0)) if len(rows) else None
        figures.append([np.sum(before[rows] < 0) / len(real.sequences.lengths), repeats, *times])
    return figures


def _usual(values: Floats, people: Ints) -> float | None:
    """The mean about the median, which is no one person's value."""
    if len(np.unique(people[~np.isnan(values)])) < FEWEST_PEOPLE:
        return None
    return float(np.nanquantile(values, 0.5 + np.linspace(-BAND, BAND, 21)).mean())


def _paths(histories: HistoryTables, name: str) -> list[Path]:
    for rows in PATH_ROWS:
        real, twin = (_openings(one, name, rows) for one in (histories.train, histories.twin))
        keys, first, counts = np.unique(row_keys(real), return_index=True, return_counts=True)
        common = np.argsort(-counts, kind="stable")[: min(MOST_PATHS, np.sum(counts >= FEWEST_PEOPLE))]
        if counts[common].sum() >= LEAST_COVERED * counts.sum():
            break
    twin_keys = row_keys(twin)
    return [
        Path(
            labels=[histories.tables.shown(name, code) for code in real[:-1, first[at]] if code != -1],
            goes_on=bool(real[-1, first[at]]),
            people=(counts[at] / counts.sum(), float(np.mean(twin_keys == keys[at]))),
        )
        for at in common
    ]


def _openings(real: Histories, name: str, rows: int) -> Floats:
    """Shaped (rows + 1, people): the first labels, with -1 past the end, and whether more follow."""
    sequences = real.sequences
    openings = np.full((rows + 1, len(sequences.lengths)), -1.0)
    early = np.flatnonzero(sequences.positions < rows)
    openings[sequences.positions[early], sequences.owners[early]] = real.values[name][early]
    openings[-1] = sequences.lengths > rows
    return openings
