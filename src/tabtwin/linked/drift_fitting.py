"""Measuring a model's drift: real first rows are continued, and each step is brought to the real mean and spread."""

from collections import defaultdict

import numpy as np

from tabtwin.arrays import Floats, Ints, Rng
from tabtwin.columns.bins import Bins
from tabtwin.linked.codings import Plain
from tabtwin.linked.context import take
from tabtwin.linked.drift import LAST_POSITIONS, DriftCorrection, from_scores, to_scores
from tabtwin.linked.past import Memory
from tabtwin.linked.row_model import RowStages
from tabtwin.linked.sequence_model import SequenceModel
from tabtwin.model.variables import Variable, VariableMap
from tabtwin.rules.discovery.across import Histories
from tabtwin.rules.kinds import DERIVED, Fixing
from tabtwin.tables.table import Layout

LONG = 12  # the median position of a row, from which drift matters
PILOT_OWNERS = 1_500
PILOT_STEPS = 80
FEWEST_OWNERS = 50
LEAST_FILLED = 0.5
LARGEST_SPIKE = 0.1  # of the rows; a shift would blur the meaning of a larger one


def fit_corrections(real: Histories, model: SequenceModel, table: VariableMap, rng: Rng) -> dict[str, DriftCorrection]:
    assert model.later
    sequences = real.sequences
    memory = model.memory
    bins = _drifting(real, model.later, table, memory)
    if not bins or np.median(sequences.positions) < LONG:
        return {}
    chosen = np.resize(rng.permutation(np.flatnonzero(sequences.lengths > LONG)), PILOT_OWNERS)
    starts = sequences.starts[chosen]
    lengths = sequences.lengths[chosen]
    first = take(real.values, starts)
    traits = {name: first[name] for name in real.traits}
    past = model.past(table, traits, lengths, rng)
    drawer = model.drawer(model.later, table, Layout([]), past)
    owners: Ints = np.arange(len(chosen))
    past.add(owners, first)
    past.plan(first, lengths, rng)
    steps: dict[str, list[tuple[int, float, float]]] = defaultdict(list)
    for position in range(1, PILOT_STEPS):
        owners = owners[lengths[owners] > position]
        if len(np.unique(chosen[owners])) < FEWEST_OWNERS:
            break
        wanted = take(real.values, starts[owners] + position)
        known = past.known(owners, lengths, {name: wanted[name] for name in memory.given})
        row = known | drawer.draw(known, rng)[0]
        for name, own in bins.items():
            column = table.columns[name]
            scores, goals = (to_scores(column.quantities(values[name]), own, rng) for values in (row, wanted))
            if min(np.isfinite(scores).sum(), np.isfinite(goals).sum()) >= FEWEST_OWNERS:
                scale = float(np.nanstd(goals) / np.nanstd(scores))
                shift = float(np.nanmean(goals) - scale * np.nanmean(scores))
                steps[name].append((position, shift, scale))
                row[name] = np.where(np.isnan(scores), row[name], from_scores(shift + scale * scores, own))
        past.add(owners, row)
    return {name: _by_span(np.array(own)) for name, own in steps.items() if own[-1][0] >= LONG}


def _drifting(real: Histories, stages: RowStages, table: VariableMap, memory: Memory) -> dict[str, Bins]:
    """The smooth quantities whose level is fed back."""
    fed_back = {summary.column for summary in memory.summaries if summary.statistic == "level"}
    fixed = {rule.column for rule in stages.rules.built if isinstance(rule, Fixing)}
    found = {}
    for coding in stages.codings:
        name = coding.column
        bins = table.marginals[Variable(name)].bins
        if bins and coding == Plain(name) and name in fed_back - fixed and not name.startswith(DERIVED):
            quantities = table.columns[name].quantities(real.values[name])
            counts = np.unique(quantities[~np.isnan(quantities)], return_counts=True)[1]
            if counts.sum() >= LEAST_FILLED * len(quantities) and counts.max() <= LARGEST_SPIKE * counts.sum():
                found[name] = bins
    return found


def _by_span(steps: Floats) -> DriftCorrection:
    """A span with too few owners takes the correction of the nearest ones."""
    spans = np.searchsorted(LAST_POSITIONS, steps[:, 0])
    seen = np.unique(spans)
    means = np.array([[steps[spans == span, 1].mean(), np.log(steps[spans == span, 2]).mean()] for span in seen])
    shift, log_scale = (np.interp(np.arange(seen[-1] + 1), seen, own) for own in means.T)
    return DriftCorrection(shift, np.exp(log_scale))
