"""Whether the twin's people, steps and counts are like the real ones."""

import warnings
from dataclasses import dataclass, replace

import numpy as np
from scipy.stats import rankdata

from tabtwin.arrays import Floats, Rng
from tabtwin.auditing.estimates import Estimate, NotComputed, wilson
from tabtwin.auditing.fidelity.detector import Detection, detect
from tabtwin.auditing.fidelity.marginals import ColumnComparison, compare_column
from tabtwin.auditing.fidelity.violations import Violations, printable
from tabtwin.auditing.histories.arranging import LENGTH, HistoryTables
from tabtwin.auditing.histories.events import EventProfile, profile_events
from tabtwin.auditing.histories.profiles import Trajectory, Transitions, trajectories, transitions
from tabtwin.columns.fitting import ColumnSettings
from tabtwin.errors import TabtwinWarning
from tabtwin.rules.across import change, needs_row_before, previous
from tabtwin.rules.discovery.across import Histories
from tabtwin.rules.histories import broken_across, select_rules_across
from tabtwin.rules.kinds import Formula, Rule, Unique, quoted
from tabtwin.rules.occurrences import Occurrence
from tabtwin.rules.selection import RuleSet

FEWEST_STEPS = 30
NOTHING_CHANGES = NotComputed("no column changes within a person")


@dataclass(frozen=True, kw_only=True)
class Persistence:
    """How much a row is like the one before: the rank correlation of a quantity, or Cohen's kappa of a label."""

    column: str
    real: float
    twin: float
    holdout: float
    error: float  # of the difference between the twin's and the real one


@dataclass(frozen=True, kw_only=True)
class Likeness:
    lengths: ColumnComparison
    gaps: ColumnComparison | None  # None with no time
    persistence: list[Persistence]
    rules: list[Violations]
    people: Detection
    steps: Detection
    trajectories: list[Trajectory]
    transitions: list[Transitions]
    events: EventProfile | None


def compare_histories(histories: HistoryTables, rng: Rng) -> Likeness:
    real = histories.train
    return Likeness(
        lengths=compare_column(histories.people, LENGTH),
        gaps=compare_column(histories.steps, histories.gap_title) if real.time else None,
        persistence=[one for name in real.changing if name != real.time and (one := _persistence(histories, name))],
        rules=_violations(histories),
        people=detect(histories.people, rng),
        steps=detect(histories.steps, rng) if real.changing else Detection(rows=0, auc=NOTHING_CHANGES),
        trajectories=trajectories(histories),
        transitions=transitions(histories),
        events=profile_events(histories),
    )


def _persistence(histories: HistoryTables, name: str) -> Persistence | None:
    found = [_agreement(one, name) for one in histories.all]
    (real, real_error), (holdout, _), (twin, twin_error) = found
    if np.isnan(real + twin):
        return None
    return Persistence(
        column=name, real=real, twin=twin, holdout=holdout, error=float(np.hypot(real_error, twin_error))
    )


def _agreement(real: Histories, name: str) -> tuple[float, float]:
    """With a standard error that takes people, and not rows, for independent."""
    now = real.quantities(name)
    before = real.quantities(previous(name))
    rows = np.flatnonzero(~np.isnan(now + before))
    if len(rows) < FEWEST_STEPS or not np.ptp(now[rows]):
        return np.nan, np.nan
    terms: Floats
    if real.columns[name].grid:
        ranks = rankdata([now[rows], before[rows]], axis=1)
        ranks = (ranks - ranks.mean(axis=1, keepdims=True)) / np.maximum(ranks.std(axis=1, keepdims=True), 1e-9)
        terms = ranks[0] * ranks[1]
        influence = terms - terms.mean() * np.square(ranks).mean(axis=0)
    else:
        shares = np.unique(now[rows], return_counts=True)[1] / len(rows)
        terms = ((now == before)[rows] - shares @ shares) / (1 - shares @ shares)
        influence = terms - terms.mean()
    by_person = np.bincount(real.sequences.owners[rows], influence)
    return float(terms.mean()), float(np.linalg.norm(by_person) / len(rows))


def _violations(histories: HistoryTables) -> list[Violations]:
    real = histories.train
    schema = histories.tables.schema
    # A declared rule may name a column that is not compared.
    choices = replace(schema.rules, keep=[], off=[text for text in schema.rules.off if text in real.columns])
    key = schema.person.columns if schema.person else []
    with warnings.catch_warnings(action="ignore", category=TabtwinWarning):
        across = select_rules_across(real, choices, within=RuleSet(), least=ColumnSettings().min_count, key=key)
    fixed = [Formula(f"{quoted(change(name))} = 0", change(name), [0.0]) for name in real.traits if name not in key]

    def broken(rule: Rule | Occurrence, rows: Histories) -> Estimate:
        is_about_steps = isinstance(rule, Unique) or needs_row_before(rule)
        total = len(rows.sequences.later if is_about_steps else rows.sequences.owners)
        return wilson(int(broken_across(rule, rows).sum()), max(total, 1))

    return [
        Violations(rule, broken(rule, histories.twin), broken(rule, histories.holdout))
        for rule in [*fixed, *printable(across.all, real.values, real.sequences.owners, real.columns)]
    ]
