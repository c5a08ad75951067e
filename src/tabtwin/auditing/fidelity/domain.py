"""Real cells that a private twin's schema misses, which is the commonest reason for a bad one."""

import dataclasses
from collections.abc import Sequence

from tabtwin.auditing.estimates import Layer, graded
from tabtwin.dp.misses import Miss

WARN = 0.05
FAIL = 0.25  # of a column's filled cells
FATES = {
    "unreadable": ("cannot be read as its kind, and count as missing", "Mend its kind or format, or give --decimal."),
    "unlisted": (
        "have a label that the schema does not list, and count as missing",
        "List its public labels under values, spelled as the table spells them.",
    ),
    "out of bounds": ("lie outside its bounds, and were clamped", "Widen its bounds, and check their unit."),
}


def audit_misses(misses: Sequence[Miss], layer: Layer) -> None:
    if layer.is_private:
        layer.figures["domain_misses"] = [dataclasses.asdict(miss) for miss in misses]
    for miss in sorted(misses, key=lambda miss: -miss.cells / miss.filled):
        fate, advice = FATES[miss.cause]
        share = miss.cells / miss.filled
        layer.report(graded(share, WARN, FAIL), f"{share:.0%} of the real cells of {miss.column} {fate}.", advice)
