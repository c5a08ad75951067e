"""The figures of histories as plain data."""

import dataclasses

from tabtwin.auditing.estimates import share
from tabtwin.auditing.histories.grading import HistoryFidelityGrades
from tabtwin.auditing.histories.measuring import HistoryResults
from tabtwin.auditing.privacy.copies import CopiedRecords
from tabtwin.report.data.fidelity import column_data, rule_data
from tabtwin.report.data.figures import Data, figure_data


def histories_data(results: HistoryResults, grades: HistoryFidelityGrades) -> Data:
    data: Data = {"order": results.order.column, "people": results.twin_people, "linked": results.checks is not None}
    if results.checks is None:
        return data
    likeness = results.checks.likeness
    return data | {
        "people_auc": figure_data(likeness.people.auc, "near 0.5"),
        "steps_auc": figure_data(likeness.steps.auc, "near 0.5"),
        "counts": [column_data(one) for one in grades.counts],
        "persistence": [dataclasses.asdict(one.result) | {"level": one.level} for one in grades.persistence],
        "rules": [rule_data(one) for one in grades.rules],
        "trajectories": [
            {"column": one.column, "rows": one.positions, "real": one.real.tolist(), "synthetic": one.twin.tolist()}
            for one in likeness.trajectories
        ],
        "transitions": [
            {
                "column": one.column,
                "labels": one.labels,
                "real": one.real.round(2).tolist(),
                "synthetic": one.twin.round(2).tolist(),
            }
            for one in likeness.transitions
        ],
        "events": likeness.events and dataclasses.asdict(likeness.events),
        "copied_histories": copied_data(results.checks.copies.whole),
        "copied_runs": copied_data(results.checks.copies.runs),
        "membership_auc": figure_data(results.checks.membership.everyone.auc, "near 0.5"),
    }


def copied_data(copied: CopiedRecords) -> Data:
    return figure_data(share(copied.caught, copied.members, baseline=copied.control_rate), "lower")
