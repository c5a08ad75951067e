"""Running the checks that read the raw cells of all tables, and take no kind and no person from a fit."""

from dataclasses import dataclass

from tabtwin.auditing.facts.columns import lookup_facts
from tabtwin.auditing.facts.fact import Fact
from tabtwin.auditing.facts.mining import mine_facts, sheets_of, size_facts
from tabtwin.auditing.facts.references import find_references
from tabtwin.auditing.facts.sheet import FEWEST_CASES
from tabtwin.auditing.privacy.holders import OwnValues, count_own_values
from tabtwin.auditing.privacy.tokens import RealTokens, find_tokens
from tabtwin.auditing.utility.shares import ShareGap, compare_shares
from tabtwin.dataset.resolving import Dataset
from tabtwin.dataset.things import are_people
from tabtwin.schema.spec import Schema


@dataclass(frozen=True, kw_only=True)
class RealCells:
    """Where one run has all the real rows, they are mined whole, since a split may cut through what a guess missed."""

    mined: Dataset
    holdout: Dataset | None
    declared: Schema
    scale: float | None = None  # the size that the twin is meant to have, if that is known


@dataclass(frozen=True, kw_only=True)
class CellResults:
    facts: list[Fact]
    own_values: list[OwnValues]
    tokens: list[RealTokens]
    shares: list[ShareGap]
    shared: list[str]  # the tables that all people share


def measure_cells(real: RealCells, twin: Dataset, person: str | None, shared: list[str]) -> CellResults:
    """`person` names people who have several rows of their table. All people share the `shared` tables."""
    sheets = sheets_of(real.mined, real.holdout, twin, real.declared)
    references = find_references(sheets)
    definitions = {name: table.layout.definition for name, table in twin.as_read.items() if table.layout.definition}
    lookups = [
        fact
        for name, sheet in sheets.items()
        if not sheet.declared.public and (name in shared or _stands_alone(real.mined, name))
        if not are_people(name, real.mined.tables[name].frame)
        for fact in lookup_facts(sheet)
    ]
    return CellResults(
        facts=[*size_facts(real.mined, twin, real.scale), *mine_facts(sheets, references), *lookups],
        own_values=list(count_own_values(sheets, shared)),
        tokens=list(find_tokens(sheets, definitions)),
        shares=compare_shares(sheets, references, real.mined.people_table, person),
        shared=shared,
    )


def _stands_alone(real: Dataset, name: str) -> bool:
    """Whether a table is nobody's, and too small for any other fact."""
    return name != real.people_table and not real.structure.nodes[name].owner and real.size(name) < FEWEST_CASES
