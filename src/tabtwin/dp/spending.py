"""Starting to spend: one ledger for a job's tables, their domains, and the guarantee at the end."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from tabtwin.arguments import argument
from tabtwin.dataset.declared_families import names_a_person
from tabtwin.dp.account import Account, Release
from tabtwin.dp.budget import Budget
from tabtwin.dp.domain import Domain, Undeclared, domains_from_data, needs_labels, public_domains
from tabtwin.dp.guarantee import Assumption, Guarantee, Protected
from tabtwin.dp.ledger import Ledger
from tabtwin.dp.noise import Noise, SecureNoise
from tabtwin.dp.source import RowSource
from tabtwin.errors import TabtwinError, listing
from tabtwin.schema.spec import INVENTED, LABELS, Schema

STATED_LABELS = 100


@dataclass(frozen=True, kw_only=True)
class Allowance:
    """What a job may spend."""

    budget: Budget
    job: str  # in words, for the account
    noise: Noise | None = None
    account: Account | None = None


def check_unit(schema: Schema, budgets: list[Budget], account: Account | None) -> None:
    """Refuse, before any row is read, a cap on nobody's rows, and runs that the account cannot pay for."""
    if schema.max_rows and not names_a_person(schema):
        raise TabtwinError(
            f"{argument('max_rows')} caps the rows of a person. Say who that is, with {argument('person')}."
        )
    if account:
        account.check(budgets, "person" if names_a_person(schema) else "row")


class Spending:
    def __init__(
        self,
        sources: Mapping[str, RowSource],
        terms: Allowance,
        person: Protected | None,
        lookups: Mapping[str, str] | None = None,
    ) -> None:
        """In each of the `sources`, whoever is protected has at most one row. A lone table's name is empty.

        `lookups` has the public table that each of some columns points at.
        """
        public = {name: _part_of(source, is_exempt=False) for name, source in sources.items()}
        undeclared = Undeclared.of([(source.header.frame, public[name]) for name, source in sources.items()])
        undeclared.check(terms.budget)
        budget = terms.budget.with_thresholds() if undeclared.labels else terms.budget
        if terms.account:
            budget = terms.account.fitted(terms.budget, finds_labels=bool(undeclared.labels))
        noise = terms.noise or SecureNoise()
        self._guarantee = _guarantee(sources, budget, person, lookups or {}, is_private=noise.private)
        release = Release(
            job=terms.job, unit="person" if person else "row", budget=budget, is_full=self._guarantee.is_full
        )
        self.ledger = Ledger(budget, noise, lambda: terms.account.reserve(release) if terms.account else None)
        self.domains: dict[str, dict[str, Domain]] = {}
        for name, source in sources.items():
            domains = domains_from_data(source.exempt, _part_of(source, is_exempt=True))
            domains |= public_domains(source.header.frame, public[name], self.ledger, source.map, undeclared)
            self.domains[name] = {column: domains[column] for column in source.schema.columns}

    def guarantee(self) -> Guarantee:
        return replace(self._guarantee, ledger=list(self.ledger.entries))


def _part_of(source: RowSource, *, is_exempt: bool) -> Schema:
    return Schema({name: own for name, own in source.schema.columns.items() if (name in source.exempt) == is_exempt})


def _guarantee(
    sources: Mapping[str, RowSource],
    budget: Budget,
    person: Protected | None,
    lookups: Mapping[str, str],
    *,
    is_private: bool,
) -> Guarantee:
    exempt = []
    assumptions = []
    for table, source in sources.items():
        for name in source.schema.columns:
            title = f"{table}.{name}" if table else name
            if name in source.exempt:
                exempt.append(title)
            elif title in lookups:
                assumptions.append(Assumption(title, f"a key of the public table {lookups[title]}"))
            else:
                assumptions.append(Assumption(title, _stated(source, name)))
    return Guarantee(
        budget=budget,
        ledger=[],
        domain_from_data=bool(exempt),
        private=is_private,
        exempt=exempt if assumptions else [],
        person=person,
        assumptions=assumptions,
    )


def _stated(source: RowSource, name: str) -> str:
    column = source.schema.columns[name]
    if column.kind in INVENTED:
        return "invented afresh"
    if needs_labels(column, source.header.frame[name].dtype):
        return "categories, which were found within the budget"
    if column.kind in LABELS:
        return f"one of {listing(column.values or ['false', 'true'], STATED_LABELS)}"
    if column.bounds is None:
        return f"{column.kind}, with bounds that were found within the budget"
    return f"{column.kind} from {column.bounds[0]} to {column.bounds[1]}"
