"""Rows that follow a schedule, such as every hour, or every room in every week.

Real rows on a schedule never meet each other, so their repeats suggest that nothing could meet them by chance.
Yet any twin that keeps to the schedule does.
"""

from collections.abc import Sequence

import numpy as np

from tabtwin.agreement import row_keys
from tabtwin.arrays import Floats, Ints

LONGEST_PERIOD = 60  # in rows: covers working days, months, and a week's opening hours


def regular_share(quantities: Sequence[Floats], labels: Sequence[Ints | Floats], owners: Ints) -> float:
    """The share of the distinct rows that can be guessed from other people's, by going on as those do.

    The rows are sorted. The step to each from the one before is guessed to be the commonest step, or the step of
    one period earlier, whichever does better.
    """
    columns = [np.nan_to_num(one, nan=-1) for one in (*quantities, *labels)]
    rows = np.unique(row_keys(one.astype(float) for one in columns), return_index=True)[1]
    columns = [one[rows] for one in columns]
    # The finest column leads, since the others may be functions of it, as the weekday is of the day.
    order = np.lexsort(sorted(columns, key=lambda one: len(np.unique(one))))
    is_asked = np.diff(owners[rows][order]) != 0
    if not is_asked.any():
        return 0.0
    is_known = is_asked.copy()
    for codes in columns[len(quantities) :]:
        _, label, counts = np.unique(codes[order], return_inverse=True, return_counts=True)
        is_known &= counts[label[1:]] > 1  # no other row tells of a label that only one has
    # In 32 bits, so that steps of 0.1 are equal.
    steps = row_keys(np.diff(one[order]).astype(np.float32).astype(float) for one in columns)
    commonest = np.unique(steps[is_known], return_counts=True)[1].max(initial=1) - 1
    periodic = [
        np.count_nonzero((steps[period:] == steps[:-period]) & is_known[period:]) / is_asked[period:].sum()
        for period in range(1, LONGEST_PERIOD + 1)
        if is_asked[period:].sum() > is_asked.sum() / 2
    ]
    return float(max([commonest / is_asked.sum(), *periodic]))
