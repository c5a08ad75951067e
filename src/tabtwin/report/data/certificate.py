"""The certificate as plain data. It is given a guarantee and hashes, and so has no way to a real row."""

import dataclasses
from collections.abc import Mapping

from scipy.special import ndtr, ndtri

from tabtwin.dp.guarantee import Guarantee
from tabtwin.report.data.figures import Data

FALSE_ALARMS = (0.001, 0.01, 0.05)


def certificate_data(guarantee: Guarantee, hashes: Mapping[str, str], version: str) -> Data:
    """The attack's bounds are the Gaussian trade-off curve, moved by the delta that thresholds may use."""
    budget = guarantee.budget
    slack = budget.threshold_delta
    return {
        "guarantee": guarantee.to_dict() | {"steps": guarantee.steps()},
        "is_full": guarantee.is_full,
        "who": guarantee.person.sentences if guarantee.person else [],
        "best_guess": min(float(ndtr(budget.mu / 2)) + slack, 1.0),
        "found": [[share, min(float(ndtr(ndtri(share) + budget.mu)) + slack, 1.0)] for share in FALSE_ALARMS],
        "assumptions": [dataclasses.asdict(one) for one in guarantee.assumptions],
        "hashes": dict(hashes),
        "version": version,
    }
