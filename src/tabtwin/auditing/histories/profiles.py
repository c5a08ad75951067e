"""What the report draws of histories. Each point stands for many people, and never for one."""

from dataclasses import dataclass

import numpy as np

from tabtwin.arrays import Floats, Ints
from tabtwin.auditing.features import common_levels
from tabtwin.auditing.histories.arranging import HistoryTables
from tabtwin.rules.across import previous
from tabtwin.rules.discovery.across import Histories

FEWEST_PEOPLE = 20  # behind a point
MOST_POINTS = 24
MOST_TRAJECTORIES = 8
MOST_TRANSITIONS = 4
SHOWN_LABELS = 5
QUARTILES = np.array([0.25, 0.5, 0.75])
BAND = 0.1  # a quartile is the mean over the ranks within this of it, and so no one person's value


@dataclass(frozen=True, kw_only=True)
class Trajectory:
    column: str
    positions: list[int]  # in a history, from 1
    real: Floats  # shaped (quartiles, positions)
    twin: Floats


@dataclass(frozen=True, kw_only=True)
class Transitions:
    column: str
    labels: list[str]
    real: Floats  # for each label, the share of the next rows that have each
    twin: Floats


def trajectories(histories: HistoryTables) -> list[Trajectory]:
    real = histories.train
    names = [name for name in real.named("number", "integer") if name != real.time]
    found = []
    for name in sorted(names, key=lambda name: len(np.unique(real.values[name])) <= 2 * SHOWN_LABELS)[
        :MOST_TRAJECTORIES
    ]:
        shared = np.intersect1d(_common_positions(real, name), _common_positions(histories.twin, name))
        positions = shared[:: len(shared) // MOST_POINTS + 1]
        if len(positions) > 1:
            quartiles = [_quartiles(one, name, positions.tolist()) for one in (real, histories.twin)]
            found.append(
                Trajectory(column=name, positions=(positions + 1).tolist(), real=quartiles[0], twin=quartiles[1])
            )
    return found


def _common_positions(real: Histories, name: str) -> Ints:
    return np.flatnonzero(np.bincount(real.sequences.positions[~np.isnan(real.quantities(name))]) >= FEWEST_PEOPLE)


def _quartiles(real: Histories, name: str, positions: list[int]) -> Floats:
    values = real.quantities(name)
    ranks = QUARTILES[:, None] + np.linspace(-BAND, BAND, 21)
    at = [values[real.sequences.positions == position] for position in positions]
    return np.column_stack([np.nanquantile(own, ranks).mean(axis=1) for own in at])


def transitions(histories: HistoryTables) -> list[Transitions]:
    real = histories.train
    found = []
    for name in real.named("category", "boolean"):
        before = real.values[previous(name)]
        levels = common_levels(before[~np.isnan(before)], SHOWN_LABELS)
        levels = levels[[real.sequences.holders(before == level) >= FEWEST_PEOPLE for level in levels]]
        if len(levels) > 1:
            labels = [histories.tables.shown(name, level) for level in levels]
            shares = [_next_shares(one, name, levels) for one in (real, histories.twin)]
            found.append(Transitions(column=name, labels=labels, real=shares[0], twin=shares[1]))
    return sorted(found, key=lambda one: -len(one.labels))[:MOST_TRANSITIONS]


def _next_shares(real: Histories, name: str, levels: Floats) -> Floats:
    before = (real.values[previous(name)] == levels[:, None]).astype(float)
    counts = before @ (real.values[name] == levels[:, None]).T
    return np.asarray(counts / np.maximum(before.sum(axis=1, keepdims=True), 1))
