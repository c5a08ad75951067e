"""One column fixes another, as a city fixes its country."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from tabtwin.arrays import Floats
from tabtwin.columns.column import ValuesView
from tabtwin.columns.observed import Observed
from tabtwin.columns.suppression import is_suppressed
from tabtwin.columns.tally import Tally
from tabtwin.rules.discovery import EVIDENCE
from tabtwin.rules.kinds import Columns, Lookup, quoted
from tabtwin.schema.spec import INVENTED, LABELS

MOST_NUMBER_KEYS = 100


def find_lookups(values: ValuesView, columns: Columns, least: int) -> Iterator[Lookup]:
    coded = {}
    for name, column in columns.items():
        levels, first, codes, counts = np.unique(values[name], True, True, True)
        if column.kind not in INVENTED and 1 < len(levels) <= 0.6 * len(codes):
            coded[name] = first, codes, counts
    # Numbers go first, as their order helps the linear methods; then the coarsest source, which says the most.
    for source in sorted(coded, key=lambda name: (len(coded[name][0]), columns[name].kind in LABELS)):
        first, keys, counts = coded[source]
        if columns[source].kind not in LABELS and (len(first) > MOST_NUMBER_KEYS or counts.min() < least):
            continue
        for name, (_, codes, sizes) in coded.items():
            if name == source or len(sizes) > len(first):
                continue
            results = codes[first]
            if not (np.array_equal(results[keys[:64]], codes[:64]) and np.array_equal(results[keys], codes)):
                continue
            if -(counts - 1) @ np.log(sizes[results] / len(codes)) > EVIDENCE:
                yield Lookup(f"{quoted(source)} -> {quoted(name)}", name, source, np.zeros(0), np.zeros(0))


def with_table(rule: Lookup, real: Observed[ValuesView], columns: Columns, least: int) -> Lookup:
    """Give each key its commonest result, leaving out what too few people have."""
    source = real.values[rule.source]
    results = real.values[rule.column]
    keys, key_codes = np.unique(source, return_inverse=True)
    levels, result_codes = np.unique(results, return_inverse=True)
    pairs, counts = np.unique(key_codes * len(levels) + result_codes, return_counts=True)
    by_count = np.argsort(counts, kind="stable")
    table: Floats = np.zeros(len(keys))
    table[pairs[by_count] // len(levels)] = levels[pairs[by_count] % len(levels)]
    common = (Tally.of(real.with_values(key_codes.astype(float))).people >= least) | (
        columns[rule.source].kind in LABELS and columns[rule.column].kind in LABELS
    )
    kept = common & ~is_suppressed(columns[rule.source], keys) & ~is_suppressed(columns[rule.column], table)
    return replace(rule, keys=keys[kept], results=table[kept])
