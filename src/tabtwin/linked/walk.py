"""Walking through the real histories, to find what was known before each row and what is worth remembering."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import get_args

import numpy as np

from tabtwin.arrays import Bools, Floats, Ints, Rng
from tabtwin.columns.column import Values
from tabtwin.linked.context import MOST_LABELS, take
from tabtwin.linked.event_planning import label_matters
from tabtwin.linked.events.model import Events
from tabtwin.linked.events.trail import Recalled
from tabtwin.linked.names import EVENT, GAP, IS_TIED, PLAN, POSITION, typical
from tabtwin.linked.past import Memory, Past, Statistic, Summary, normal_scores, score
from tabtwin.linked.real_sequences import ROW, RealSequences
from tabtwin.rules.across import change, previous
from tabtwin.schema.spec import INVENTED

CLEAR = 3.0  # standard errors, for a summary to be worth its inputs
LEAST_CORRELATION = 0.05


@dataclass(frozen=True, kw_only=True)
class Walk:
    """Some real rows, shuffled."""

    memory: Memory
    known: Values  # before each row's event
    later: Values  # of the rows that follow another, once their event is known
    of_labels: Values  # for all real rows, what is typical of their label, and what is planned for it
    order: Ints  # each row's place in the next two
    recalled: Recalled
    classes: Bools | None  # that the rules allowed


def walk(data: RealSequences, events: Events, planned: Values, rng: Rng) -> Walk:
    """`planned` has each real row's plan, and the levels that this has for its label."""
    sequences = data.real.sequences
    series = _possible_series(data, events)
    memory = Memory(
        columns=data.real.changing,
        given=list(data.given),
        summaries=_possible_summaries(data, events),
        series=series,
        by_label=[name for name in series if series[name] == EVENT and label_matters(data, name)],
    )
    past = Past(memory, data.table, data.timeline, events, given=data.trait_values, lengths=sequences.lengths, rng=rng)
    is_used = data.some(np.arange(data.observed.rows) if events.drawn_columns else sequences.later, rng)
    own = _own_values(data, events) | ({PLAN: planned[PLAN]} if planned else {})
    parts, of_labels, recalls = [], [], []
    for owners, rows in sequences.by_position():
        if len(used := np.flatnonzero(is_used[rows])):
            parts.append(row := past.known(owners[used], sequences.lengths, take(own, rows[used])))
            recalls.append(past.recall(row))
            of_labels.append({name: one for label in past.labels for name, one in past.of_label(label, row).items()})
        past.add(owners, take(own, rows))
    order = rng.permutation(int(is_used.sum()))
    known = take(joined(parts), order)
    rows = np.flatnonzero(known[POSITION])
    later, under_label = take(known, rows), take(joined(of_labels), order[rows])
    means, typical_scores = _typical(data, events, series)
    scores = typical_scores | {name: values for name, values in planned.items() if name != PLAN}
    observations = past.observations(later, later, past.scores(later, later))
    people = data.observed_as(later).person_numbers
    telling = [summary for summary, seen in observations if _is_predictive(summary, seen, later, people)]
    allowed = [classes for _, classes in recalls if classes is not None]
    return Walk(
        memory=replace(memory, summaries=telling, typical=means),
        known=known,
        later=later | under_label | take(scores, later[ROW].astype(np.int64)),
        of_labels=scores,
        order=order,
        recalled=Recalled.joined([recalled for recalled, _ in recalls]),
        classes=np.concatenate(allowed) if allowed else None,
    )


def joined(parts: Sequence[Values]) -> Values:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def _own_values(data: RealSequences, events: Events) -> Values:
    real = data.real
    own = {name: real.values[name] for name in [*data.table.columns, *map(change, real.changing), EVENT]}
    own |= {ROW: np.arange(data.observed.rows, dtype=float), IS_TIED: np.zeros(data.observed.rows)}
    if timeline := data.timeline:
        times, before = own[timeline.column], real.values[previous(timeline.column)]
        own[IS_TIED] = (times == before) * float(events.has_ties)
        own[GAP] = np.maximum(timeline.gaps(before, times), timeline.least_gap)
    return own


def _possible_series(data: RealSequences, events: Events) -> dict[str, str]:
    """The columns that may have a past for each label: that of the event, or one that sets their scale."""
    real, labels = data.real, events.labels.columns
    series = {}
    for name in real.changing:
        source = data.table.scales[name].source if name in data.table.scales else None
        if source and source in real.changing and source not in labels:
            series[name] = source
        elif labels and name not in [*labels, real.time] and real.columns[name].kind not in INVENTED:
            series |= {name: EVENT} if real.columns[name].grid or label_matters(data, name) else {}
    return series


def _possible_summaries(data: RealSequences, events: Events) -> list[Summary]:
    summaries = [Summary("level", GAP)] if data.timeline else []
    for name in (name for name in data.real.changing if name not in [*events.labels.columns, data.real.time]):
        column = data.table.columns[name]
        statistics: Sequence[Statistic] = get_args(Statistic) if column.grid else ("level", "stays", "empty")
        summaries += [Summary(statistic, name) for statistic in (("empty",) if column.kind in INVENTED else statistics)]
    return summaries


def _is_predictive(summary: Summary, seen: Floats, known: Values, people: Ints) -> bool:
    """Whether a summary foretells what the next row adds to it, beyond what the last row does."""
    last = known[score(summary.column)] if summary.statistic in ("level", "trend") else np.zeros(len(seen))
    rows = ~np.isnan(seen + last)
    if rows.sum() < 3:
        return False
    design = np.column_stack([np.ones(rows.sum()), last[rows]])
    both = np.column_stack([seen[rows], known[summary.name][rows]])
    left = both - design @ np.linalg.lstsq(design, both, rcond=None)[0]
    products = np.bincount(people[rows], left[:, 0] * left[:, 1])
    correlation = products.sum() / max(np.prod(np.linalg.norm(left, axis=0)), 1e-9)
    return bool(correlation > LEAST_CORRELATION and products.sum() > CLEAR * np.linalg.norm(products))


def _typical(data: RealSequences, events: Events, series: dict[str, str]) -> tuple[dict[str, Floats], Values]:
    """Where labels are too many to be inputs: each one's mean score of a quantity, and for a row that of the others."""
    count, least = len(events.labels.shares), data.learner.min_count
    labels = data.real.values[EVENT].astype(np.int64)
    pairs, at = np.unique(data.observed.person_numbers.astype(np.int64) * count + labels, return_inverse=True)
    means: Values = {}
    of_others: Values = {}
    for name in (name for name in series if count > MOST_LABELS and data.table.columns[name].grid):
        scores = normal_scores(name, data.real.values, data.table)
        filled = np.bincount(at, ~np.isnan(scores))
        own = np.bincount(at, np.nan_to_num(scores)) / filled.clip(1)
        sums, holders = (np.bincount(pairs % count, one, count) for one in (own, filled > 0))
        means[name] = (sums / (holders + 1) * (holders >= least)).round(1)
        others = (sums[labels] - own[at]) / (holders[labels] + 1 - (filled[at] > 0))
        of_others[typical(name)] = (others * (holders[labels] >= least)).round(1)
    return means, of_others
