"""How to fit, checked before any row is read."""

import secrets
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from tabtwin.arguments import argument
from tabtwin.dp.account import Account
from tabtwin.dp.budget import Budget
from tabtwin.dp.noise import Noise
from tabtwin.dp.spending import Terms, check_unit
from tabtwin.errors import TabtwinError, listing, whole_number
from tabtwin.methods import registry
from tabtwin.methods.protocol import Method
from tabtwin.progress import Progress, silent
from tabtwin.schema.spec import INVENTED, Schema
from tabtwin.tables.table import Layout


def settled_seed(seed: int | None) -> int:
    return secrets.randbits(64) if seed is None else whole_number("The seed", seed)


@dataclass(frozen=True, kw_only=True)
class FitPlan:
    seed: int
    method: str | None = None  # None: the default, with or without a budget
    settings: Mapping[str, object] = field(default_factory=dict)
    schema: Schema = field(default_factory=Schema)  # as declared
    target: object = None  # a column's label
    context: Sequence[str] = ()  # columns that the model is given, and does not draw
    budget: Budget | None = None
    domain_from_data: bool = False
    only_histories: bool = False  # no single rows will be asked of a model of histories
    noise: Noise | None = None
    account: Account | None = None
    progress: Progress = silent
    check: Callable[[Layout], None] = lambda layout: None  # may refuse a table before the fit starts

    @property
    def method_name(self) -> str:
        return self.method or (registry.PRIVATE_DEFAULT if self.budget else registry.DEFAULT)

    @property
    def declared(self) -> Schema:
        return self.schema if self.target is None else replace(self.schema, target=str(self.target))

    def terms(self, what: str) -> Terms:
        assert self.budget
        return Terms(budget=self.budget, job=f"twin of {what}", noise=self.noise, account=self.account)

    def __post_init__(self) -> None:
        name = self.method_name
        method = registry.method_named(name)
        give_budget = f"Give {argument('epsilon')} or {argument('mu')}."
        if self.context and (self.budget or not method.uses_context):
            raise TabtwinError(f"The {name} method cannot be fitted given other columns.")
        if not isinstance(method, Method):
            if not self.budget:
                raise TabtwinError(f"The {name} method needs a privacy budget. {give_budget}")
            check_unit(self.schema, [self.budget], self.account)
            return
        if self.budget:
            private = listing(other for other in registry.METHODS if registry.is_private(other))
            raise TabtwinError(f"The {name} method cannot honour a privacy budget. Use one of: {private}.")
        for setting, is_given in (("domain_from_data", self.domain_from_data), ("account", self.account)):
            if is_given:
                raise TabtwinError(f"{argument(setting)} needs a privacy budget. {give_budget}")
        method.check_installed()

    def check_table(self, layout: Layout, schema: Schema) -> None:
        """Refuse a table that the job cannot use, before the fit starts."""
        self.target_in(layout, schema)
        self.check(layout.keeping(list(schema.columns)))

    def target_in(self, layout: Layout, schema: Schema) -> str | None:
        """The target's name. In `schema`, every column has a kind."""
        if self.target is None:
            return None
        name = layout.name_of(self.target)
        kind = schema.columns[name].kind if name in schema.columns else "drop"
        if kind in (*INVENTED, "drop"):
            raise TabtwinError(f"The target {name!r} is of kind {kind}. Name another, or change its kind in a schema.")
        return name
