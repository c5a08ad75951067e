"""What is settled about events before any network learns: their labels, their rules, their rhythm and their scales."""

from dataclasses import replace
from typing import TypeGuard

import numpy as np

from tabtwin.columns.codecs import NumberCodec
from tabtwin.columns.column import Values
from tabtwin.columns.scales import Scales, scale_source
from tabtwin.linked.events.bars import Bars, calendar_places
from tabtwin.linked.events.label_search import fit_labels, public_labels
from tabtwin.linked.events.model import Events
from tabtwin.linked.events.rhythm_fitting import fit_bins, fit_rhythm
from tabtwin.linked.events.trail import Rhythm
from tabtwin.linked.features import calendar_features
from tabtwin.linked.names import EVENT, NOW
from tabtwin.linked.real_sequences import RealSequences
from tabtwin.rules.across import IS_LAST, change
from tabtwin.rules.kinds import Implied, RowRule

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


def event_scales(data: RealSequences) -> dict[str, Scales]:
    """For the numbers of which the label says much, as it does of an amount that is paid."""
    scales = {}
    labels = data.real.values[EVENT]
    for name in data.real.changing:
        if isinstance(data.real.columns[name].codec, NumberCodec) and name not in [*data.table.scales, data.real.time]:
            quantities = data.real.quantities(name)
            if scale_source(quantities, {EVENT: labels}, least=LEAST_EXPLAINED):
                observed = data.observed.with_values(quantities)
                scales[name] = Scales.fitted(observed, EVENT, labels, data.learner.marginal_settings)
    return {name: one for name, one in scales.items() if one.bins}
