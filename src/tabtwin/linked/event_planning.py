"""What is settled about events before any network learns: their labels, their rules, their rhythm and their scales."""

from collections.abc import Callable
from dataclasses import replace
from typing import TypeGuard

import numpy as np

from tabtwin.arrays import Rng
from tabtwin.columns.codecs import NumberCodec
from tabtwin.columns.column import Values
from tabtwin.columns.observed import Observed
from tabtwin.columns.scales import Scales, scale_source
from tabtwin.linked.context import take
from tabtwin.linked.events.bars import Bars, calendar_places
from tabtwin.linked.events.inputs import Input
from tabtwin.linked.events.label_search import fit_labels, public_labels
from tabtwin.linked.events.model import Events
from tabtwin.linked.events.plans import MOST_PLANNED, Plans, class_bits, flags_of, planned_levels
from tabtwin.linked.events.rhythm_fitting import fit_bins, fit_rhythm
from tabtwin.linked.events.trail import Rhythm
from tabtwin.linked.features import calendar_features
from tabtwin.linked.names import EVENT, NOW, PLAN
from tabtwin.linked.past import normal_scores
from tabtwin.linked.real_sequences import ROW, RealSequences
from tabtwin.rules.across import IS_LAST, change, names_in, previous
from tabtwin.rules.kinds import Formula, Implied, Order, RowRule

MOST_PLANS = 10_000  # to learn from
MOST_LEVELS = 3  # columns
NEARER = 0.9
LEAST_EXPLAINED = 0.25  # of the variance of a number's ranks, for each label to get a scale of its own


def untrained_events(data: RealSequences) -> Events:
    real, timeline = data.real, data.timeline
    given = [name for name in data.kinds if name in data.given and not data.across.occurrences]
    columns = given or data.across.event_columns
    ends = [rule for rule in data.across.rules if _is_an_end(rule) and rule.source in columns]
    people, least = data.observed.person_numbers, data.learner.min_count
    if columns and columns[0] in data.kinds:
        labels = public_labels(columns[0], real.values[columns[0]], data.kinds[columns[0]], people, least)
    else:
        labels = fit_labels(real.values, columns, people, least, _marked(data, columns, ends))
    codes = labels.decode(np.arange(len(labels.shares)))
    final = [labels.classes[rule.when.holds(codes[rule.source], real.columns[rule.source])] for rule in ends]
    drawn = labels.encode(real.values, data.observed.rows)
    is_tied = real.values[change(timeline.column)] == 0 if timeline else np.zeros(len(drawn), bool)
    places = calendar_places(real.values[timeline.column], timeline) if timeline else []
    events = Events(
        labels=labels,
        is_given=bool(given),
        rhythm=Rhythm.none(labels.class_count),
        bars=Bars.of(labels.classes[drawn], is_tied, places, real.sequences, people, least, labels.class_count),
        rules=data.across.occurrences,
        final=np.unique(np.concatenate([np.zeros(0, np.int64), *final])),
    )
    if timeline is None:
        return events
    times = data.observed.with_values(real.values[timeline.column])
    if bins := fit_bins(times, real.sequences, timeline, data.learner.marginal_settings):
        events = replace(events, rhythm=fit_rhythm(labels, drawn, times, real.sequences, timeline, bins))
    return replace(
        events,
        bins=bins,
        has_ties=bool(is_tied.any()) and timeline.least_gap <= 0,
        features=calendar_features(NOW, data.table.columns[timeline.column]),
    )


def _is_an_end(rule: RowRule) -> TypeGuard[Implied]:
    return isinstance(rule, Implied) and rule.column == IS_LAST and rule.state == 1


def _marked(data: RealSequences, columns: list[str], ends: list[Implied]) -> Values:
    """For each column, the values that rules are about."""
    marked = {}
    for name in columns:
        codes = np.unique(data.real.values[name])
        own = [codes[rule.when.holds(codes, data.real.columns[name])] for rule in ends if rule.source == name]
        own += [np.array(rule.labels) for rule in data.across.occurrences if rule.column == name]
        marked[name] = np.concatenate([np.zeros(0), *own])
    return marked


def label_matters(data: RealSequences, name: str) -> bool | None:
    """Whether a value is nearer to the last with its label than to the last of all. None if no label repeats."""
    real = data.real
    if any(isinstance(rule, Order | Formula) and previous(name) in names_in(rule) for rule in data.across.rules):
        return False
    values, before = real.quantities(name), real.sequences.before_with(real.values[EVENT])
    sides = np.array([values, real.sequences.previous(real.sequences.latest(values)), values[before]])
    sides = sides[:, (before >= 0) & ~np.isnan(sides).any(axis=0)]
    ranks = np.searchsorted(np.sort(sides[0]), sides)
    overall, own = (np.abs(ranks[1:] - ranks[0]) if real.columns[name].grid else sides[1:] != sides[0]).sum(axis=1)
    return bool(own < NEARER * overall) if sides.size else None


def event_scales(data: RealSequences) -> dict[str, Scales]:
    """For the numbers of which the label says much, as it does of an amount that is paid."""
    scales = {}
    labels = data.real.values[EVENT]
    for name in (name for name in data.real.changing if name != data.real.time):
        if isinstance(data.real.columns[name].codec, NumberCodec) and label_matters(data, name) is not False:
            quantities = data.real.quantities(name)
            rivals = [data.table.scales[name].source] if name in data.table.scales else []
            sources = {source: data.real.values[source] for source in [*rivals, EVENT]}
            if scale_source(quantities, sources, least=LEAST_EXPLAINED) == EVENT:
                observed = data.observed.with_values(quantities)
                scales[name] = Scales.fitted(observed, EVENT, labels, data.learner.marginal_settings)
    return {name: one for name, one in scales.items() if one.bins}


def fit_plans(
    data: RealSequences, events: Events, inputs_of: Callable[[Observed[Values], list[str]], list[Input]], rng: Rng
) -> tuple[Plans, Values]:
    """The plans, and for each real row its owner's plan and the levels under its label."""
    real, sequences = data.real, data.real.sequences
    classes = events.labels.classes[real.values[EVENT].astype(np.int64)]
    count = min(events.labels.class_count, MOST_PLANNED)
    bits = np.bitwise_or.reduceat(class_bits(classes), sequences.starts)
    names = [*real.traits, *(name for name in data.given if name not in data.kinds), *filter(None, [real.time])]
    first = take({name: real.values[name] for name in names}, sequences.starts)
    inputs = inputs_of(data.observed_as(first | {ROW: sequences.starts + 0.0}), names)
    lengths, flags = sequences.lengths + 0.0, flags_of(bits, count)
    some = rng.permutation(len(bits))[:MOST_PLANS]
    plans = Plans.fitted(inputs, take(first, some), lengths[some], flags[some], data.learner.min_count)
    places = sequences.owners * (count + 1) + np.minimum(classes, count)
    means: Values = {}
    for name in [name for name in real.changing if _is_on_scales(data, name, events)][:MOST_LEVELS]:
        scores = normal_scores(name, real.values, data.table)
        sums, rows = (
            np.bincount(places, own, len(bits) * (count + 1)) for own in (np.nan_to_num(scores), ~np.isnan(scores))
        )
        means[name] = (sums / np.where(rows, rows, np.nan)).reshape(len(bits), -1)[:, :count]
    plans, levels = plans.with_levels(first, lengths, flags, means, rng)
    return plans, {PLAN: bits[sequences.owners] + 0.0} | planned_levels(levels, sequences.owners, classes)


def _is_on_scales(data: RealSequences, name: str, events: Events) -> bool:
    return name in data.table.scales and data.table.scales[name].source in [EVENT, *events.labels.columns]
