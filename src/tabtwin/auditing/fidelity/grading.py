"""The thresholds of fidelity. docs/report.md lists them, and experiments/audit_calibration.py counts false alarms."""

from dataclasses import dataclass, field

import numpy as np

from tabtwin.auditing.estimates import SURE, Estimate
from tabtwin.auditing.fidelity.detector import Detection
from tabtwin.auditing.fidelity.marginals import ColumnComparison, Distance
from tabtwin.auditing.fidelity.pairs import PairComparison, StrongestRelations
from tabtwin.auditing.fidelity.results import Fidelity
from tabtwin.auditing.fidelity.violations import Violations
from tabtwin.auditing.levels import Graded, Level, Thresholds, level_if
from tabtwin.dp.owner import Miss

NOISE_MARGIN = 4  # standard errors, for a check that takes the worst of many columns or pairs
MARGINALS = Thresholds(warn=0.05, fail=0.15)
MISSING_PATTERNS = Thresholds(warn=0.10, fail=0.30)
PAIRS = Thresholds(warn=0.08, fail=0.20)
DEPENDENCE_LOST = Thresholds(warn=0.25, fail=0.50)
DETECTOR = Thresholds(warn=0.70, fail=0.90)
RULES = Thresholds(warn=0.005, fail=0.05)
LACKING_CLASSES = Thresholds(warn=0, fail=0.05)
LACKING_REGIONS = Thresholds(warn=0.03, fail=0.25)
FAR_ROWS = Thresholds(warn=0.10, fail=0.50)
DOMAIN_MISSES = Thresholds(warn=0.05, fail=0.25)
LISTED_PAIRS = 15


@dataclass(frozen=True)
class Pair:
    first: int  # positions among the compared columns
    second: int
    difference: float


@dataclass(frozen=True, kw_only=True)
class FidelityGrades:
    """Each list has the worst first."""

    misses: list[Graded[Miss]]
    nothing_to_compare: Level = "pass"
    columns: list[Graded[ColumnComparison]] = field(default_factory=list)
    absent_columns: Level = "pass"
    pairs: list[Graded[Pair]] = field(default_factory=list)
    dependence: Level = "pass"
    rules: list[Graded[Violations]] = field(default_factory=list)
    missing_patterns: Level = "pass"
    lacking_classes: Level = "pass"
    invented_classes: Level = "pass"
    lacking_regions: Level = "pass"
    far_rows: Level = "pass"
    detector_power: Level = "pass"
    detector: Level = "pass"


def grade_fidelity(results: Fidelity | None, absent: list[str], misses: list[Miss]) -> FidelityGrades:
    by_share = sorted(misses, key=lambda miss: -miss.cells / miss.filled)
    graded_misses = [Graded(miss, DOMAIN_MISSES.level(miss.cells / miss.filled)) for miss in by_share]
    if results is None:
        return FidelityGrades(misses=graded_misses, nothing_to_compare="inconclusive")
    patterns = results.missing_patterns
    return FidelityGrades(
        misses=graded_misses,
        columns=grade_columns(results.columns),
        absent_columns=level_if(absent, "warn"),
        pairs=_pairs(results.pairs) if results.pairs else [],
        dependence=_dependence(results.pairs.strongest if results.pairs else None),
        rules=grade_rules(results.rules),
        missing_patterns=MISSING_PATTERNS.level(_excess(patterns.twin) if patterns else 0),
        lacking_classes=LACKING_CLASSES.level(max((one.real for one in results.classes.lacking), default=0)),
        invented_classes=level_if(results.classes.invented, "warn"),
        lacking_regions=LACKING_REGIONS.level(sum(region.real for region in results.lacking_regions)),
        far_rows=FAR_ROWS.level(results.far_rows.low if isinstance(results.far_rows, Estimate) else 0),
        detector_power=_detector_power(results.detection),
        detector=detector_level(results.detection),
    )


def detector_level(detection: Detection) -> Level:
    return DETECTOR.level(detection.auc.value - SURE * detection.error if isinstance(detection.auc, Estimate) else 0)


def is_shifted(column: ColumnComparison) -> bool:
    """Whether even the holdout differs from the training rows."""
    return MARGINALS.level(_excess(column.holdout)) != "pass"


def _excess(distance: Distance) -> float:
    return distance.value - distance.by_chance - NOISE_MARGIN * distance.deviation


def grade_columns(columns: list[ColumnComparison]) -> list[Graded[ColumnComparison]]:
    graded = [Graded(one, "fail" if one.collapsed else MARGINALS.level(_excess(one.twin))) for one in columns]
    return sorted(graded, key=lambda one: (one.level != "fail", one.result.twin.by_chance - one.result.twin.value))


def _pairs(pairs: PairComparison) -> list[Graded[Pair]]:
    surely_lost = pairs.lost - NOISE_MARGIN * pairs.lost_error
    excess = np.maximum(surely_lost, pairs.changed - NOISE_MARGIN * pairs.changed_error)
    # A loss that is beyond doubt and looks large is worth a warning, even where the rows cannot prove it large.
    up_to_a_warning = np.minimum(pairs.lost, (PAIRS.warn + PAIRS.fail) / 2)
    excess = np.where(surely_lost > 0, np.maximum(excess, up_to_a_warning), excess)
    difference = np.maximum(pairs.lost, pairs.changed)
    ranking = np.argsort(-np.where(excess > PAIRS.warn, 1 + excess, difference), kind="stable")
    positions = pairs.positions
    return [
        Graded(Pair(*positions[int(pair)], max(float(difference[pair]), 0)), PAIRS.level(excess[pair]))
        for pair in ranking[:LISTED_PAIRS]
    ]


def _dependence(strongest: StrongestRelations | None) -> Level:
    if strongest is None or strongest.real - strongest.twin <= SURE * strongest.error:
        return "pass"
    return DEPENDENCE_LOST.level(1 - strongest.twin / strongest.real)


def grade_rules(rules: list[Violations]) -> list[Graded[Violations]]:
    graded = [Graded(one, RULES.level(one.twin.low - one.holdout.high)) for one in rules]
    return sorted(graded, key=lambda one: (one.level != "fail", -one.result.twin.value))


def _detector_power(detection: Detection) -> Level:
    """An AUC that looks fine says nothing while its interval reaches a fail."""
    auc = detection.auc
    is_blind = not isinstance(auc, Estimate) or (auc.value <= DETECTOR.warn and auc.high > DETECTOR.fail)
    return level_if(is_blind, "inconclusive")
