"""The comparisons of regressions as plain data."""

import numpy as np

from tabtwin.analysis.curves import Curves
from tabtwin.analysis.estimates import Coefficient
from tabtwin.auditing.estimates import UNBOUNDED, Z, around
from tabtwin.auditing.levels import Graded
from tabtwin.auditing.utility.analyses import AnalysisResult, TermPair
from tabtwin.auditing.utility.effects import Effects
from tabtwin.report.data.figures import Data, figure_data, not_computed


def effects_data(graded: list[Graded[Effects]]) -> Data:
    """Of the simple or the adjusted effects, whichever do worse."""
    if not graded:
        return {"kept": not_computed("the real rows show no clear effect"), "count": 0, "most_shrunk": {}}
    effects = graded[0].result
    pairs = {
        f"{one.outcome} ~ {one.term}": TermPair(
            Coefficient(one.real, one.real_error), Coefficient(one.twin, one.twin_error + 1e-12)
        )
        for one in effects.most_shrunk
    }
    return {
        "kept": figure_data(around(effects.kept, effects.error, UNBOUNDED, baseline=effects.baseline), "near 1"),
        "adjusted": effects.adjusted,
        "count": effects.count,
        "most_shrunk": {title: _term(pair) for title, pair in pairs.items()},
    }


def analysis_data(graded: Graded[AnalysisResult]) -> Data:
    analysis = graded.result
    effects = analysis.effects.values()
    return {
        "analysis": analysis.title,
        "verdict": graded.level,
        "event": analysis.event,
        "failure": analysis.real_failure or analysis.twin_failure,
        "effects": len(effects),
        "agreeing": sum(pair.agrees for pair in effects),
        "overlap": float(np.mean([pair.overlap for pair in effects])) if effects else None,
        "terms": {name: _term(pair) for name, pair in analysis.terms.items()},
        "curves": _curves(*analysis.curves) if analysis.curves else None,
    }


def _curves(real: Curves, twin: Curves) -> Data:
    return {
        "times": real.times,
        "groups": {name: {"real": own, "twin": twin.groups.get(name, [])} for name, own in real.groups.items()},
    }


def _term(pair: TermPair) -> Data:
    return {
        "real": pair.real.value,
        "twin": pair.twin.value if pair.twin else None,
        "overlap": pair.overlap,
        "agrees": pair.agrees,
        "real_interval": _interval(pair.real),
        "twin_interval": _interval(pair.twin) if pair.twin else None,
    }


def _interval(one: Coefficient) -> list[float]:
    return [one.value - Z * one.error, one.value + Z * one.error]
