"""The totals to which a twin's weights are calibrated: the real ones, noisy ones, or the user's."""

from dataclasses import replace

import numpy as np

from tabtwin.arrays import Floats, Ints, row_groups
from tabtwin.columns.codecs import LabelCodec
from tabtwin.columns.label_bounds import folded_label
from tabtwin.dp.weighted import WeightedTotals
from tabtwin.errors import TabtwinError, unknown
from tabtwin.linked.surveys.calibration import Margin
from tabtwin.linked.surveys.rows import Place, SurveyRows, cell_numbers
from tabtwin.schema.spec import INVENTED

MOST_LABELS = 100  # of a column that is calibrated
MOST_CELLS = 400  # beside the strata
GROUPS_A_CELL = 25  # more totals would spread the weights, and widen every interval
FEWEST_GROUPS = 10  # with a main label
MAIN_SLACK = 0.5
AGREEING = 0.001


def overall(total: float, sigma: float = 0.0) -> Margin:
    return Margin(columns=[], cells=np.zeros((1, 0)), totals=np.array([total]), sigma=sigma)


def real_margins(
    real: SurveyRows, weight: Place, strata: list[Place], groups: Ints, *, least: int, scale: float
) -> list[Margin]:
    """Of all rows, the strata, and the labels that explain most of the weight. A group shares one factor."""
    table = weight.table
    weights = real.weights(weight)
    people = real.people(table)
    margins = [overall(0.0)] + [_common(real, table, strata, people, least)] * bool(strata)
    room = min(MOST_CELLS, (groups.max() + 1) // GROUPS_A_CELL)
    fewest = max(least, FEWEST_GROUPS)
    main = [
        replace(_common(real, table, [place], groups, fewest), slack=MAIN_SLACK)
        for place in real.places(table)
        if place != weight and [place] != strata and _has_few_labels(real, place)
    ]
    for margin in sorted(main, key=lambda margin: -_explained(weights, _cells(real, table, margin))):
        if 0 < len(margin.cells) <= room:
            margins.append(margin)
            room -= len(margin.cells)
    cells = [_cells(real, table, margin) for margin in margins]
    # What the published totals leave over would be the weight of one or two people.
    for own in cells:
        if len(np.unique(people[own < 0])) < least:
            weights = np.where(own < 0, weights.mean(), weights)
    return [
        replace(margin, totals=scale * np.bincount(own + 1, weights, len(margin.cells) + 1)[1:] + 1e-9)
        for margin, own in zip(margins, cells, strict=True)
    ]


def _has_few_labels(real: SurveyRows, place: Place) -> bool:
    model = real.models[place.table]
    marginal = model.variables.column_marginal(place.column)
    outcomes = marginal.outcomes if marginal and model.columns[place.column].kind not in INVENTED else None
    return outcomes is not None and 1 < len(outcomes) <= MOST_LABELS


def _common(real: SurveyRows, table: str, columns: list[Place], holders: Ints, least: int) -> Margin:
    """The combinations that the twin can have, and that enough hold."""
    values = real.matrix(columns, table)
    _, first, cells = np.unique(row_groups(values), return_index=True, return_inverse=True)
    is_kept = np.bincount(np.unique(holders * len(first) + cells) % len(first)) >= least
    for place, own in zip(columns, values[first].T, strict=True):
        marginal = real.models[place.table].variables.column_marginal(place.column)
        assert marginal
        assert marginal.outcomes is not None
        is_kept &= cell_numbers(own[:, None], marginal.outcomes[:, None]) >= 0
    return Margin(columns=columns, cells=values[first[is_kept]], totals=np.zeros(is_kept.sum()))


def _cells(real: SurveyRows, table: str, margin: Margin) -> Ints:
    return cell_numbers(real.matrix(margin.columns, table), margin.cells)


def _explained(weights: Floats, cells: Ints) -> float:
    """The sum of squares between the cells, less what chance would give."""
    sizes = np.bincount(cells + 1)
    between = np.square(np.bincount(cells + 1, weights - weights.mean())) @ (1 / sizes.clip(1))
    return float(between - (np.count_nonzero(sizes) - 1) * weights.var())


def noisy_margins(noisy: WeightedTotals, strata: list[Place]) -> list[Margin]:
    """A stratum whose total is lost in the noise is left to the twin."""
    is_clear = noisy.totals > 2 * noisy.sigma
    sigma = noisy.sigma * len(noisy.totals) ** 0.5
    if noisy.totals.sum() < 2 * sigma:
        return []
    own = Margin(columns=strata, cells=noisy.strata[is_clear], totals=noisy.totals[is_clear], sigma=noisy.sigma)
    return [overall(float(noisy.totals.sum())), *([own] if strata and is_clear.any() else [])]


def given_margins(totals: dict[Place, dict[str, float]], codecs: dict[Place, object]) -> list[Margin]:
    margins = []
    for place, own in totals.items():
        codec = codecs[place]
        if not isinstance(codec, LabelCodec):
            raise TabtwinError(f"Totals are for the labels of a category, and {place.column!r} is none.")
        codes = {folded_label(codec.show(code)): code for code in range(len(codec.labels))}
        for label in own:
            if folded_label(label) not in codes:
                raise unknown(f"label of {place.column}", label, codes)
        cells = np.array([[codes[folded_label(label)]] for label in own], float)
        margins.append(Margin(columns=[place], cells=cells, totals=np.array(list(own.values()), float)))
    sums = [float(margin.totals.sum()) for margin in margins]
    if min(sums) < (1 - AGREEING) * max(sums):
        shown = " and ".join(f"{total:,.0f} for {place.column}" for place, total in zip(totals, sums, strict=True))
        raise TabtwinError(f"The totals of each column must add up to the whole population, but give {shown}.")
    return [overall(max(sums)), *margins]
