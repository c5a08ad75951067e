"""How to fit, checked before any row is read."""

import secrets
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from tabtwin.arguments import argument
from tabtwin.dataset.declared_families import names_a_person
from tabtwin.dataset.source import Source
from tabtwin.dp.account import Account
from tabtwin.dp.budget import Budget
from tabtwin.dp.noise import Noise
from tabtwin.dp.spending import Allowance, check_unit
from tabtwin.errors import TabtwinError, listing, warn, whole_number
from tabtwin.methods import registry
from tabtwin.methods.protocol import Method
from tabtwin.progress import Progress, silent
from tabtwin.schema.design import with_public_design
from tabtwin.schema.prose import refuse_prose
from tabtwin.schema.spec import INVENTED, Schema
from tabtwin.tables.table import Layout, Table


def settled_seed(seed: int | None) -> int:
    return secrets.randbits(64) if seed is None else whole_number("The seed", seed)


@dataclass(frozen=True, kw_only=True)
class FitPlan:
    seed: int
    method: str | None = None  # None: the default, with or without a budget
    settings: Mapping[str, object] = field(default_factory=dict)
    schema: Schema = field(default_factory=Schema)  # as declared
    target: object = None  # a column's label
    budget: Budget | None = None
    domain_from_data: bool = False
    start_from: Table | None = None  # public rows of like data
    only_histories: bool = False  # no single rows will be asked of a model of histories
    noise: Noise | None = None
    account: Account | None = None
    progress: Progress = silent
    is_lone: bool = True

    @property
    def method_name(self) -> str:
        return self.method or (self.private_default if self.budget else registry.DEFAULT)

    @property
    def private_default(self) -> str:
        return registry.SIMULATION if self.has_several_rows else registry.PRIVATE_DEFAULT

    @property
    def has_several_rows(self) -> bool:
        """Whether a budget uses several rows of one person."""
        return not self.is_lone or (names_a_person(self.schema) and self.schema.max_rows != 1)

    def for_source(self, source: Source) -> "FitPlan":
        """Refuses a method that cannot draw data of its shape."""
        plan = replace(self, schema=source.schema, target=source.column(self.target), is_lone=source.is_lone)
        person = plan.schema.person
        has_no_person = not names_a_person(plan.schema) and (plan.budget or person)
        if source.is_lone and has_no_person and plan.schema.order and plan.schema.order.column:
            warn(f"Each row is a person, so the order had no effect. To draw histories, give {argument('person')}.")
        name = plan.method_name
        starts = name != registry.SIMULATION and getattr(registry.method_named(name), "starts_from_public", False)
        if plan.start_from and not starts:
            raise TabtwinError(
                f"{argument('start_from')} is for the {registry.PRIVATE_DEFAULT} method, which takes a budget and one "
                "row of each person."
            )
        if plan.budget:
            plan = replace(plan, schema=with_public_design(plan.schema))
        if name == registry.SIMULATION:
            if not plan.has_several_rows:
                raise TabtwinError(
                    f"The {name} method is for people with several rows. Use {registry.PRIVATE_DEFAULT}."
                )
        elif not (source.is_lone or getattr(registry.method_named(name), "draws_histories", False)):
            default = replace(plan, method=None).method_name
            raise TabtwinError(f"The {name} method cannot draw a table given another. Use the default, {default}.")
        return plan

    @property
    def declared(self) -> Schema:
        return self.schema if self.target is None else replace(self.schema, target=str(self.target))

    def terms(self, what: str) -> Allowance:
        assert self.budget
        return Allowance(budget=self.budget, job=f"twin of {what}", noise=self.noise, account=self.account)

    def __post_init__(self) -> None:
        name = self.method_name
        method = None if name == registry.SIMULATION else registry.method_named(name)
        give_budget = f"Give {argument('epsilon')} or {argument('mu')}."
        if not isinstance(method, Method):
            if not self.budget:
                raise TabtwinError(f"The {name} method needs a privacy budget. {give_budget}")
            refuse_prose(self.schema)
            check_unit(self.schema, [self.budget], self.account)
            return
        if self.budget:
            private = listing(other for other in registry.NAMES if registry.is_private(other))
            raise TabtwinError(f"The {name} method cannot honour a privacy budget. Use one of: {private}.")
        for setting in ("domain_from_data", "account", "noise"):
            if getattr(self, setting):
                raise TabtwinError(f"{argument(setting)} needs a privacy budget. {give_budget}")
        method.check_installed()

    def target_in(self, layout: Layout, schema: Schema) -> str | None:
        """The target's name. In `schema`, every column has a kind."""
        if self.target is None:
            return None
        name = layout.name_of(self.target)
        kind = schema.columns[name].kind if name in schema.columns else "drop"
        if kind in (*INVENTED, "drop"):
            raise TabtwinError(f"The target {name!r} is of kind {kind}. Name another, or change its kind in a schema.")
        return name
