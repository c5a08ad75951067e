"""Facts about two or three columns of a row: one fixes, equals or implies another, and no combination repeats."""

import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from tabtwin.agreement import key_step
from tabtwin.arrays import Bools, Ints
from tabtwin.auditing.facts.cells import BLANK, TRAIN, TWIN, Cells
from tabtwin.auditing.facts.fact import Fact, FactKind
from tabtwin.auditing.facts.sheet import (
    COMMON,
    EVIDENCE,
    EXACT,
    FEWEST_CASES,
    MOSTLY,
    SAMPLED_ROWS,
    TELLING,
    Sheet,
    is_counter,
    names_someone,
)
from tabtwin.schema.rule_names import in_rule

MOST_FIXED = 12  # that are stated of one column
MOST_UNIQUE_SETS = 6
MOST_TRIED_SETS = 60
MOST_LABELS = 12  # of a column, that may imply something
MOST_TEXTS = 12  # that are sought within each other
MOST_CONDITIONS = 400
MOST_IMPLICATIONS = 60
IMPLICATION_ROWS = 20_000
LARGER = 1.1  # times the real rows, from which a twin may run out of combinations


def are_across(columns: Sequence[Cells]) -> bool:
    """Not so for columns that all come from one other table, since that table states their facts."""
    origins = {cells.origin for cells in columns}
    return len(origins) > 1 or origins == {""}


def _determinants(sheet: Sheet) -> list[Cells]:
    return [
        cells
        for cells in sheet.fixed
        if cells in sheet.keys or not (sheet.is_trait(cells, sheet.keys) or _is_filler(sheet, cells))
    ]


def _is_filler(sheet: Sheet, cells: Cells) -> bool:
    return names_someone(cells) or sheet.is_declared_invented(cells)


def fixing_facts(sheet: Sheet, blanks: list[Cells]) -> Iterator[Fact]:
    """Tested within the twin, whose keys may be other ones."""
    for cells in _determinants(sheet):
        others = [other for other in sheet.fixed[cells] if cells in sheet.keys or not _is_filler(sheet, other)]
        if cells.is_quantity and cells not in sheet.keys and cells.filled < COMMON * cells.distinct:
            continue  # a measurement repeats too seldom, and its recodings are formulas
        if cells.name in sheet.linked:  # what any other column says of blanks is an implication
            others += [other for other in blanks if other.agreement < 1 - TELLING and other.columns != cells.columns]
        if not others:
            continue
        first, second = sheet.pairs(cells.groups)
        for other in others[:MOST_FIXED]:
            both = (other.codes[first] != BLANK) & (other.codes[second] != BLANK)
            holds = (other.codes[first] == other.codes[second])[both]
            claim = f"Rows with the same {cells.name} agree on {other.name}"
            kind: FactKind = "fixed within" if sheet.may_be_invented(cells) else "fixes"
            # A rule would fix the blanks too.
            is_rule = kind == "fixes" and bool((cells.is_filled == other.is_filled)[cells.real].all())
            rule = f"{in_rule(cells.name)} -> {in_rule(other.name)}" * is_rule
            yield from sheet.fact(kind, [cells, other], claim, first[both], holds, cases="cases", rule=rule)


def joint(columns: Sequence[Cells]) -> tuple[Ints, Ints]:
    """The rows that have all these columns filled, and a number for the side and the values of each."""
    rows = np.flatnonzero(np.all([cells.codes != BLANK for cells in columns], axis=0))
    keys = columns[0].sides[rows].astype(np.uint64)
    for place, cells in enumerate(columns):
        keys += cells.codes[rows].astype(np.uint64) * key_step(place)
    return rows, keys


def unique_fact(sheet: Sheet, columns: Sequence[Cells], *, is_declared: bool = False) -> list[Fact]:
    rows, keys = joint(columns)
    is_key = is_declared or any(map(sheet.may_be_invented, columns))
    if not is_key and sheet.sizes[TWIN] > LARGER * sheet.sizes[TRAIN]:
        return []
    holds = pl.Series(keys).is_first_distinct().to_numpy()
    claim = f"({', '.join(cells.name for cells in columns)})" if columns[1:] else columns[0].name
    rule = f"unique({', '.join(in_rule(cells.name) for cells in columns)})"
    return sheet.fact(
        "unique", columns, f"{claim} is unique", rows, holds, is_key=is_key, is_declared=is_declared, rule=rule
    )


def unique_facts(sheet: Sheet) -> Iterator[Fact]:
    for cells in sheet.varied:
        if cells.is_unique and cells.is_discrete and _is_issued(sheet, cells):
            yield from unique_fact(sheet, [cells])
    found: list[set[Cells]] = []
    for columns in itertools.islice(_likely_unique(sheet), MOST_TRIED_SETS):
        if len(found) < MOST_UNIQUE_SETS and not any(known <= set(columns) for known in found):
            head = pl.DataFrame({one.name: one.codes[: min(SAMPLED_ROWS, one.real.stop)] for one in columns})
            head = head.filter(pl.all_horizontal(pl.all() != BLANK))
            facts = unique_fact(sheet, columns) if head.n_unique() >= EXACT * head.height > 0 else []
            found += [set(columns)] * len(facts)
            yield from facts


def _is_issued(sheet: Sheet, cells: Cells) -> bool:
    """Names and measurements are unique by chance, and keys by design."""
    if cells.name in sheet.linked or cells.header.is_key:
        return True
    return not cells.examples.str.contains(" ", literal=True).any() if cells.is_text else is_counter(cells)


def _likely_unique(sheet: Sheet) -> Iterator[tuple[Cells, ...]]:
    """Pairs and then triples on which no sampled rows agree, though chance would repeat many."""
    usable = {cells for cells in _determinants(sheet) if cells.is_discrete or cells.values.dtype.is_temporal()}
    places = [place for place, cells in enumerate(sheet.varied) if cells in usable]
    columns = [sheet.varied[place] for place in places]
    chances = np.array([cells.agreement for cells in columns])
    found = {}
    for first, cells in enumerate(columns):
        filled, equal = (own[:, places].astype(np.float32) for own in sheet.agreements[cells])
        expected = cells.agreement * np.outer(chances, chances) * cells.filled / 2
        np.fill_diagonal(expected, cells.agreement * chances * cells.filled / 2)
        is_likely = (equal.T @ equal <= 1) & (filled.T @ filled >= FEWEST_CASES)
        is_likely &= (expected > TELLING) & (expected * cells.filled > EVIDENCE)
        for second, third in np.argwhere(np.triu(is_likely)):
            if first not in (second, third):
                found[tuple(sorted({first, int(second), int(third)}))] = expected[second, third]
    for own in sorted(found, key=lambda own: (len(own), -found[own])):
        yield tuple(columns[place] for place in own)


def equality_facts(sheet: Sheet, columns: Sequence[Cells]) -> Iterator[Fact]:
    """Such as a name that an order mostly repeats from its customer."""
    rows = sheet.sample[:200]
    marks = np.array([cells.texts.gather(rows).hash().to_numpy() for cells in columns]).reshape(-1, len(rows))
    filled = np.array([cells.is_filled[rows] for cells in columns]).reshape(marks.shape)
    for place, cells in enumerate(columns):
        both = filled[place] & filled[:place]
        equal = (both & (marks[place] == marks[:place])).sum(axis=1)
        for other in (
            columns[int(at)] for at in np.flatnonzero((equal >= MOSTLY * both.sum(axis=1)) & (equal > COMMON))
        ):
            if (
                are_across([cells, other])
                and max(cells.agreement, other.agreement) < 0.5
                and not _is_join(cells, other)
            ):
                known = cells.is_filled & other.is_filled & ~cells.is_suppressed & ~other.is_suppressed
                holds = (cells.texts == other.texts).filter(known).to_numpy()
                claim = f"{other.name} equals {cells.name}"
                yield from sheet.fact("equal", [other, cells], claim, known, holds, least=MOSTLY)


def containing_facts(sheet: Sheet) -> Iterator[Fact]:
    """Such as a scan's code, which starts with its patient's."""
    texts = [cells for cells in sheet.varied if cells.is_text and cells.agreement < TELLING][:MOST_TEXTS]
    some = {cells: cells.values.gather(sheet.sample[:FEWEST_CASES]) for cells in texts}
    for whole, part in itertools.permutations(texts, 2):
        if (_contains(some[whole], some[part]) & (some[whole] != some[part])).sum() > COMMON:
            known = whole.is_filled & part.is_filled & ~whole.is_suppressed & ~part.is_suppressed
            holds = _contains(whole.values, part.values).filter(known).to_numpy()
            yield from sheet.fact("equal", [whole, part], f"{whole.name} contains {part.name}", known, holds)


def _contains(wholes: pl.Series, parts: pl.Series) -> pl.Series:
    return pl.select(pl.lit(wholes).str.contains(pl.lit(parts), literal=True)).to_series()


def _is_join(first: Cells, second: Cells) -> bool:
    """Two counters may be equal just because the rows were added in step."""
    return all(cells.is_unique and cells.is_quantity and cells.is_discrete for cells in (first, second))


class Condition(NamedTuple):
    cells: Cells
    text: str
    rule: str
    holds: Bools


def _conditions(sheet: Sheet, cells: Cells) -> Iterator[Condition]:
    name = cells.name
    if 0 < cells.filled < sheet.sizes[TRAIN]:
        yield Condition(cells, f"{name} is blank", f"{in_rule(name)} is empty", ~cells.is_filled)
        yield Condition(cells, f"{name} is filled", f"{in_rule(name)} is filled", cells.is_filled)
    most = MOST_LABELS if cells.distinct <= 2 * MOST_LABELS else 1
    codes = sheet.common_codes(cells, most, rows=max(FEWEST_CASES, cells.filled * TELLING / MOST_LABELS))
    if len(codes) and cells.distinct > 1 and not sheet.may_be_invented(cells):
        for code in codes:
            label = cells.label(code)
            value = label if cells.values.dtype.is_numeric() else f'"{label}"'
            yield Condition(cells, f"{name} = {label}", f"{in_rule(name)} = {value}", cells.codes == code)


def implication_facts(sheet: Sheet, columns: Sequence[Cells]) -> Iterator[Fact]:
    """For each pair of columns, the condition on one that says most about the other."""
    conditions = list(
        itertools.islice((one for cells in columns for one in _conditions(sheet, cells)), MOST_CONDITIONS)
    )
    if not conditions:
        return
    rows = slice(0, sheet.sizes[TRAIN], sheet.sizes[TRAIN] // IMPLICATION_ROWS + 1)
    matrix = np.array([one.holds[rows] for one in conditions], np.float32)
    together = matrix @ matrix.T
    support = np.diag(together)
    shares = (support / matrix.shape[1]).clip(1e-9)
    evidence = -np.outer(support, np.log(shares))
    is_likely = (together >= EXACT * support[:, None]) & (shares < 1 - TELLING) & (evidence > 2 * EVIDENCE)
    stated: set[tuple[Cells, Cells]] = set()
    for first, second in np.argwhere(is_likely)[np.argsort(-evidence[is_likely], kind="stable")]:
        given, then = conditions[first], conditions[second]
        pair = given.cells, then.cells
        is_known = pair in stated or pair[0] is pair[1] or pair[1] in sheet.fixed.get(pair[0], ())
        if not is_known and are_across(pair) and len(stated) < MOST_IMPLICATIONS:
            stated.add(pair)
            cases = given.holds & ~then.cells.is_suppressed
            rule = "" if pair[0].origin or pair[1].origin else f"{then.rule} when {given.rule}"
            claim = f"Where {given.text}, {then.text}"
            yield from sheet.fact("implies", pair, claim, cases, then.holds[cases], rule=rule)
