"""The figures of fidelity as plain data."""

from dataclasses import replace

import numpy as np

from tabtwin.auditing.estimates import UNBOUNDED, Estimate, Figure, NotComputed, around
from tabtwin.auditing.fidelity.grading import FidelityGrades, Pair
from tabtwin.auditing.fidelity.marginals import ColumnComparison
from tabtwin.auditing.fidelity.pairs import PairComparison
from tabtwin.auditing.fidelity.results import Fidelity
from tabtwin.auditing.fidelity.violations import Violations
from tabtwin.auditing.levels import Graded
from tabtwin.report.data.figures import Data, figure_data, not_computed
from tabtwin.report.findings.fidelity import described

NO_DATA_COLUMN = NotComputed("every column is an identifier or a text")
MEASURES = ["Spearman", "CMCD", "Cramér's V"]  # by how many of a pair are labels
DISTANCE_ERROR = 1.5  # a real distance varies more than one that is only sampling noise


def detection_data(results: Fidelity | None) -> Data:
    return figure_data(results.detection.auc if results else NO_DATA_COLUMN, "near 0.5")


def fidelity_data(results: Fidelity | None, grades: FidelityGrades) -> Data:
    if results is None:
        return {"detection_auc": detection_data(results)}
    patterns = not_computed("no cell is missing in any of the tables")
    if found := results.missing_patterns:
        patterns = figure_data(around(found.twin.value, found.twin.deviation, baseline=found.holdout), "lower")
    return {
        "columns": [column_data(one) for one in grades.columns],
        "marginal_fidelity": figure_data(_marginal_fidelity(results.columns), "higher"),
        **_pairs(results.pairs, grades.pairs),
        "rules": [rule_data(one) for one in grades.rules],
        "missing_patterns": patterns,
        "lacking_classes": [
            {"column": one.column, "value": one.value, "real": one.real, "synthetic": one.twin}
            for one in results.classes.lacking
        ],
        "invented_classes": [{"column": name, "share": share} for name, share in results.classes.invented.items()],
        "lacking_regions": [
            {"description": described(one), "real": one.real, "synthetic": one.twin} for one in results.lacking_regions
        ],
        "invented_regions": figure_data(results.far_rows, "lower"),
        "giveaways": [{"column": name, "share": share} for name, share in results.detection.giveaways.items()],
        "detection_auc": detection_data(results),
    }


def rule_data(graded: Graded[Violations]) -> Data:
    violations = figure_data(replace(graded.result.twin, baseline=graded.result.holdout.value))
    return {"rule": graded.result.rule.text, "violations": violations, "level": graded.level}


def _distance(column: ColumnComparison) -> Figure:
    return around(column.twin.value, DISTANCE_ERROR * column.twin.deviation, baseline=column.holdout.value)


def column_data(graded: Graded[ColumnComparison]) -> Data:
    column = graded.result
    histogram = column.histogram
    axis = {"ends": histogram.ends} if histogram.labels is None else {"labels": histogram.labels}
    return {
        "column": column.name,
        "kind": column.kind,
        "measure": "total variation" if column.is_label else "Kolmogorov-Smirnov",
        "distance": figure_data(_distance(column), fresh=column.twin.by_chance),
        "missing": {"real": column.real_missing, "synthetic": column.twin_missing},
        "collapsed": column.collapsed,
        "level": graded.level,
        "histogram": axis | {"real": histogram.real.round(4).tolist(), "synthetic": histogram.twin.round(4).tolist()},
    }


def _marginal_fidelity(columns: list[ColumnComparison]) -> Figure:
    distances = [one for one in map(_distance, columns) if isinstance(one, Estimate)]
    error = float(np.linalg.norm([(one.high - one.low) / 4 for one in distances])) / len(columns)
    baseline = 1 - float(np.mean([column.holdout.value for column in columns]))
    return around(1 - float(np.mean([one.value for one in distances])), error, baseline=baseline)


def _pairs(pairs: PairComparison | None, listed: list[Graded[Pair]]) -> Data:
    if pairs is None:
        keys = ("pair_distance", "dependence_kept", "association_rmsr", "correlation_fidelity")
        return dict.fromkeys(keys, not_computed("there is no pair of columns")) | {"pairs": [], "association": None}
    kept: Figure = NotComputed("the real columns show no clear dependence")
    if strongest := pairs.strongest:
        kept = around(strongest.twin / strongest.real, strongest.error / strongest.real, UNBOUNDED, baseline=1.0)
    matrices = pairs.matrices
    return {
        "association_rmsr": figure_data(matrices.rmsr, "lower"),
        "correlation_fidelity": figure_data(matrices.fidelity, "higher"),
        "association": {
            "columns": pairs.names,
            "real": matrices.real.round(3).tolist(),
            "synthetic": matrices.twin.round(3).tolist(),
        },
        "pairs": [_pair(pairs, one) for one in listed],
        "pair_distance": figure_data(pairs.distance, "lower"),
        "dependence_kept": figure_data(kept, "near 1"),
    }


def _pair(pairs: PairComparison, graded: Graded[Pair]) -> Data:
    first = graded.result.first
    second = graded.result.second
    return {
        "columns": [pairs.names[first], pairs.names[second]],
        "difference": float(graded.result.difference),
        "measure": MEASURES[pairs.is_label[first] + pairs.is_label[second]],
        "real": pairs.matrices.real[first, second],
        "synthetic": pairs.matrices.twin[first, second],
        "level": graded.level,
    }
