"""Sets of columns that single people out, such as a day of birth with a postcode, and that the twin repeats."""

import itertools
import math
from collections import Counter
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from tabtwin.agreement import CodedColumn, best_matches, joint_keys
from tabtwin.arrays import Ints, Rng
from tabtwin.auditing.estimates import SEVERITY, Layer
from tabtwin.auditing.privacy.identifiers import crowding
from tabtwin.auditing.privacy.membership import ADVICE, BUDGET_ADVICE
from tabtwin.auditing.privacy.singling import Singled, singled_out
from tabtwin.auditing.trio import Trio
from tabtwin.errors import listing

MOST_ROWS = 60_000  # of the real table, and of the twin
MOST_MATCHED_CELLS = 400_000_000
MOST_QUERIES = 600
SORTED_ROWS = 2_500_000  # over all the sets that are tried
REPORTED_SETS = 3
Positions = tuple[int, ...]


@dataclass(frozen=True)
class Cells:
    """Each column's real rows, then its synthetic ones."""

    columns: list[CodedColumn]
    owners: Ints  # of the real rows

    @property
    def real(self) -> slice:
        return slice(len(self.owners))

    @property
    def twin(self) -> slice:
        return slice(len(self.owners), None)

    def keys(self, positions: Positions) -> Ints:
        return joint_keys([self.columns[position] for position in positions])


def audit_column_sets(trio: Trio, layer: Layer, rng: Rng) -> None:
    layer.figures["column_sets"] = []
    cells = _cells(trio, rng)
    if not cells.columns:
        return
    results = {}
    for positions in _proposals(cells, rng):
        keys = cells.keys(positions)
        singled = singled_out(keys[cells.real], cells.owners, trio.is_member, keys[cells.twin])
        counts = np.unique(keys[cells.twin], return_counts=True)[1]
        results[positions] = replace(singled, twin_repeats=float(counts[counts > 1].sum() / counts.sum()))
    layer.figures["column_sets_tried"] = len(results)
    levels = {positions: singled.level(len(results)) for positions, singled in results.items()}
    flagged = [positions for positions, level in levels.items() if level != "pass"]
    # The set that was copied hits the most training people and next to no others; a part of it hits both.
    clearness = {positions: singled.rate - 4 * singled.control_rate for positions, singled in results.items()}
    flagged.sort(key=lambda positions: (SEVERITY.index(levels[positions]), clearness[positions]), reverse=True)
    explained: set[int] = set()
    for positions in flagged:
        if not explained.isdisjoint(positions) or len(layer.figures["column_sets"]) == REPORTED_SETS:
            continue
        singled = results[positions]
        whole = _with_companions(cells, positions, results[positions])
        explained.update(whole)
        names = [cells.columns[position].name for position in whole]
        layer.figures["column_sets"].append({"columns": names, "people": singled.figure(), "level": levels[positions]})
        what = "whole rows" if len(names) > 1 and set(names) >= set(trio.names) else f"the {listing(names, 6)}"
        text = f"The twin repeats {what} of {singled.comparison()}."
        if what != "whole rows":
            text += " Nobody else in the real table has those values."
        layer.report(levels[positions], text, ADVICE, under_budget=BUDGET_ADVICE)


def _cells(trio: Trio, rng: Rng) -> Cells:
    # Whole people, in an order that does not tell the training rows from the holdout.
    lots = rng.permutation(len(trio.is_member))[trio.real_people]
    rows = np.argsort(lots, kind="stable")[:MOST_ROWS]
    if len(rows) < len(lots):
        trio.note(f"Sets of columns were searched in a random {MOST_ROWS:,} real rows.")
    twin = trio.synthetic.at_most(MOST_ROWS, rng).frame
    columns = []
    for name in twin.columns:
        real = trio.real_cells(name).gather(rows)
        # Another tool's counter meets the training keys by chance; the check of identifiers allows for that.
        if name not in trio.names and real.count() and crowding(real) * len(twin) > 1:
            continue
        both = pl.concat([real.to_frame(), twin[name].to_frame()], how="vertical_relaxed").to_series()
        column = CodedColumn.of(both)
        if np.count_nonzero(column.counts) > 1:
            columns.append(column)
    return Cells(columns, trio.real_people[rows])


def _proposals(cells: Cells, rng: Rng) -> list[Positions]:
    """The sets to try. The choice does not know who is held out, so it cannot favour the training people."""
    rows = len(cells.columns[0].codes)
    most = int(np.clip(SORTED_ROWS // rows, 30, 300))
    needed = math.log(len(np.unique(cells.owners)))
    real = [column.take(cells.real) for column in cells.columns]
    telling = sorted(range(len(real)), key=lambda position: -real[position].information)
    singles = [(position,) for position in telling if real[position].distinct >= 20][: 3 * most]
    small = [
        tuple(sorted(positions))
        for size, among in ((2, 25), (3, 10))
        for positions in itertools.combinations(telling[:among], size)
        if sum(real[position].information for position in positions) > needed - 1
    ]
    small.sort(key=lambda positions: (len(positions), max(map(telling.index, positions))))
    everything = tuple(range(len(real)))
    return list(dict.fromkeys([everything, *singles, *_from_matches(cells, needed, most // 2, rng), *small[:most]]))


def _from_matches(cells: Cells, needed: float, most: int, rng: Rng) -> list[Positions]:
    """What twin rows most often share with their best match among the real rows."""
    real_rows = len(cells.owners)
    twin_rows = len(cells.columns[0].codes) - len(cells.owners)
    count = min(twin_rows, MOST_QUERIES, max(MOST_MATCHED_CELLS // (real_rows * len(cells.columns)), 50))
    matches = best_matches(cells.columns, real_rows + rng.choice(twin_rows, count, replace=False), cells.real)
    information = np.array([column.information for column in cells.columns])
    order = np.argsort(-information, kind="stable")
    patterns: Counter[Positions] = Counter()
    for agrees in matches.agrees[:, order]:
        shared = order[agrees]
        enough = np.searchsorted(np.cumsum(information[shared]), needed + 2) + 1
        patterns[tuple(sorted(shared[:enough].tolist()))] += 1
    usual = [tuple(matches.shared_columns(round(share * count))) for share in (1, 0.3, 0.1, 0.03)]
    return [positions for positions in [*usual, *(pattern for pattern, _ in patterns.most_common(most))] if positions]


def _with_companions(cells: Cells, positions: Positions, singled: Singled) -> list[int]:
    """The set, with the other columns that were copied along with it."""
    keys = cells.keys(positions)
    repeats = np.flatnonzero(np.isin(keys[cells.twin], singled.repeated))[:300] + len(cells.owners)
    originals = np.flatnonzero(np.isin(keys[cells.real], keys[repeats]))
    whole = []
    for position, column in enumerate(cells.columns):
        with_it = cells.keys((*positions, position))
        agreement = np.isin(with_it[repeats], with_it[originals]).mean()
        chance = 1 - (1 - math.exp(-column.information)) ** (len(originals) / len(repeats))
        if position in positions or agreement >= 0.99 or agreement - chance > 0.6 * (1 - chance) > 0.1:
            whole.append(position)
    return whole
