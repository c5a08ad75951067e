"""The figures of privacy as plain data."""

import dataclasses

from tabtwin.auditing.estimates import around, share
from tabtwin.auditing.privacy.grading import PrivacyGrades, most_exposed
from tabtwin.auditing.privacy.inference import Secret
from tabtwin.auditing.privacy.membership import FEWEST_PEOPLE
from tabtwin.auditing.privacy.results import Privacy, RowAttacks
from tabtwin.auditing.privacy.singling import Singled
from tabtwin.report.data.fidelity import NO_DATA_COLUMN
from tabtwin.report.data.figures import Data, figure_data, not_computed

WORST_OF_SEVERAL = 1.35  # widens the interval of the worst of six columns to keep its 95%


def membership_data(results: Privacy) -> Data:
    return figure_data(results.rows.membership.everyone.auc if results.rows else NO_DATA_COLUMN, "near 0.5")


def privacy_data(results: Privacy, grades: PrivacyGrades) -> Data:
    people = results.people
    data: Data = {
        "person": {
            "columns": people.person.columns,
            "reason": people.person.reason,
            "unsettled": people.person.unsettled,
            "train": people.in_train,
            "holdout": people.in_holdout,
        },
        "unchecked": people.unchecked,
        "identifiers": [
            {
                "column": one.result.column,
                "real_values": figure_data(
                    share(one.result.found, one.result.searched, baseline=one.result.holdout_share)
                ),
                "level": one.level,
            }
            for one in grades.identifiers
        ],
        **(_row_attacks(results.rows) if results.rows else {}),
        "membership_auc": membership_data(results),
        "column_sets": [
            {"columns": one.result.columns, "people": _singled(one.result.singled), "level": one.level}
            for one in grades.column_sets
        ],
        "texts": [
            {"column": one.result[0], "people": _singled(one.result[1]), "level": one.level} for one in grades.texts
        ],
    }
    if results.column_sets.tried:
        data["column_sets_tried"] = results.column_sets.tried
    return data


def _singled(singled: Singled) -> Data:
    return figure_data(share(singled.caught, singled.members, baseline=singled.control_rate), "lower")


def _row_attacks(attacks: RowAttacks) -> Data:
    copies = attacks.copies
    membership = attacks.membership
    reproduced = share(copies.exact.caught, copies.exact.members, baseline=copies.exact.control_rate)
    strongest = {"strongest_attack": " and ".join(membership.strongest)} if membership.strongest else {}
    return {
        "exact_copies": figure_data(copies.exact_share, "lower"),
        "near_copies": figure_data(copies.near_share, "lower"),
        "unique_rows_reproduced": figure_data(reproduced, "lower"),
        "attacks": membership.attacks,
        **strongest,
        "roc": [[round(rate, 4) for rate in point] for point in membership.roc],
        "tpr_at_1pct_fpr": figure_data(membership.everyone.true_positive_rate, "near 0.01"),
        "unusual_auc": figure_data(membership.unusual.auc, "near 0.5"),
        "unusual_tpr_at_1pct_fpr": figure_data(membership.unusual.true_positive_rate, "near 0.01"),
        "secrets": [dataclasses.asdict(secret) for secret in attacks.secrets],
        "attribute_inference": _attribute_inference(most_exposed(attacks.secrets)),
        "identifiability": figure_data(attacks.identifiability, "lower"),
    }


def _attribute_inference(secret: Secret | None) -> Data:
    if secret is None:
        return not_computed(f"it needs two columns and {FEWEST_PEOPLE} people in each real table")
    advantage = around(secret.members - secret.others, WORST_OF_SEVERAL * secret.error, (-1, 1), baseline=0.0)
    return figure_data(advantage, "near 0", column=secret.column)
