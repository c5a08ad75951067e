"""Fitting a model under a privacy budget. Nothing here reads a row: `dp` does, through its ledger."""

from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np

from tabtwin.arrays import Floats, Rng, positions
from tabtwin.columns.codecs import LabelCodec, TimeCodec
from tabtwin.columns.column import PresenceCodec, Values
from tabtwin.columns.fitting import ColumnSettings, label_marginal, quantity_marginal
from tabtwin.columns.grid import Grid
from tabtwin.columns.marginal import Marginal
from tabtwin.dp.budget import Budget
from tabtwin.dp.counting import Counter, Ruler
from tabtwin.dp.discovery import noisy_row_count
from tabtwin.dp.domain import Domain
from tabtwin.dp.moments import release_bins
from tabtwin.dp.noise import Noise
from tabtwin.dp.source import PrivateTable, Vault
from tabtwin.errors import TabtwinError
from tabtwin.methods.binagg import Binagg, fields_of, slots_for
from tabtwin.methods.marginals.fitting import fit_marginals, warn_of_noise
from tabtwin.methods.protocol import Progress
from tabtwin.methods.registry import PRIVATE_SETTINGS, Fitted, split_settings
from tabtwin.model.blueprint import Blueprint
from tabtwin.model.fitting import check_target
from tabtwin.rules.enforcement import Step, plan_steps
from tabtwin.rules.kinds import Formula, Lookup
from tabtwin.rules.selection import public_rules
from tabtwin.threads import serial_blas

PILOT_ROWS = 20_000
MOST_PRIVATE_LEVELS = 50_000  # noise is drawn for every level
MOST_BINAGG_TERMS = 1_500


def fit_private_blueprint(
    source: PrivateTable,
    method: str,
    target: str | None,
    budget: Budget,
    settings: Mapping[str, object],
    noise: Noise | None,
    rng: Rng,
    progress: Progress,
) -> Blueprint:
    (own_settings,) = split_settings(settings, method, PRIVATE_SETTINGS[method])
    check_target(target, source.schema)
    if method == "binagg" and target is None:
        raise TabtwinError("The binagg method is built round a regression. Name its column with --target.")
    with serial_blas():
        vault = Vault.open(source, budget, noise)
        columns = vault.columns
        rules = public_rules(source.schema.rules, columns)
        steps = plan_steps(rules, lambda step: _refined(step, vault.domains))
        gaps = {step.column: step for step in steps if step.as_gap}
        computed = {step.column for step in steps if not step.modelled}
        rulers = [
            _ruler(domain, gaps.get(name), vault.domains, method)
            for name, domain in vault.domains.items()
            if name not in computed
        ]
        marginals = {
            one.name: Marginal(one.levels, np.ones(1)) for one in rulers if len(one.levels) == 1 and not one.points
        }
        rulers = [ruler for ruler in rulers if ruler.name not in marginals]
        names = [ruler.name for ruler in rulers]

        def variables(values: Values) -> Values:
            made = {name: step.variable(values, columns) for name, step in gaps.items()}
            return values | {name: np.where(np.isinf(gap), np.nan, gap) for name, gap in made.items()}

        generator: Fitted | None = None
        if method == "binagg":
            generator, fitted, rows = _fit_binagg(vault, variables, rulers, str(target), rng)
        elif rulers:
            place = names.index(target) if target in names else None
            generator, fitted, rows = fit_marginals(
                Counter(vault, rulers, variables), place, own_settings, rng, progress
            )
        else:
            fitted = []
            rows = noisy_row_count(vault.ledger, vault.ledger.left, sum(source.map(len)))
    marginals |= dict(zip(names, fitted, strict=True))
    shown = {key: str(value) for key, value in vars(own_settings).items()}
    return Blueprint(
        method,
        max(round(rows), 1),
        target,
        vault.layout,
        columns,
        rules,
        steps,
        [],
        marginals,
        names,
        generator,
        shown,
        [],
        vault.guarantee(),
    )


def _refined(step: Step, domains: dict[str, Domain]) -> Step:
    """The choice of variable, from the schema alone."""
    domain = domains[step.column]
    if isinstance(step.fixed, Formula):
        return replace(step, modelled=False)
    if isinstance(step.fixed, Lookup):
        source = domains[step.fixed.source]
        count = len(source.column.codec.labels) if isinstance(source.column.codec, LabelCodec) else 0
        whole = count and (positions(np.arange(count) * 1.0, step.fixed.keys) >= 0).all()
        return replace(step, modelled=not (whole and (source.nullable is False or domain.nullable is not False)))
    anchored = domain.nullable is not False or any(domains[order.lower].nullable is False for order in step.orders)
    is_time = isinstance(domain.column.codec, TimeCodec) and all(np.isnan(state.value) for state in step.states)
    return replace(step, as_gap=bool(step.orders) and is_time and anchored)


def _ruler(domain: Domain, gap: Step | None, domains: dict[str, Domain], method: str) -> Ruler:
    column = domain.column
    # binagg cannot tell a noisy share of gaps from none, so it allows them only where they are declared.
    nullable = domain.nullable or (domain.nullable is None and method != "binagg")
    missing = [np.nan] * bool(nullable)
    doubtful = domain.nullable is None
    if column.bounds is None or column.grid is None:
        count = 1 if isinstance(column.codec, PresenceCodec) else len(getattr(column.codec, "labels", []))
        if count > MOST_PRIVATE_LEVELS:
            raise TabtwinError(
                f"Column {column.name!r} has {count:,} categories; under a budget the limit is {MOST_PRIVATE_LEVELS:,}."
            )
        return Ruler(
            column.name, np.array([*range(count), *missing] or [np.nan], float), doubtful_missing=doubtful and count > 0
        )
    (low, high) = column.bounds
    grid = column.grid
    if gap:
        floors = [domains[order.lower].column.bounds or column.bounds for order in gap.orders]
        grid = Grid(grid.decimals, 1 if grid.calendar else grid.step)
        low = grid.width * any(order.strict for order in gap.orders)
        high = max(high - min(floor[0] for floor in floors), low)
    return Ruler.within(
        column.name, np.array([*column.codes, *missing], float), grid, low, high, doubtful_missing=doubtful
    )


def _fit_binagg(
    vault: Vault, variables: Callable[[Values], Values], rulers: list[Ruler], target: str, rng: Rng
) -> tuple[Binagg, list[Marginal], float]:
    names = [ruler.name for ruler in rulers]
    slots = slots_for(rulers, names.index(target)) if target in names else []
    if len(slots) < 2 or slots[-1].choices > 2:
        raise TabtwinError(
            "binagg needs a feature, and a target that is a number or has two classes. "
            f"{target!r} does not give that. Use --method marginals."
        )
    if (fields := fields_of(slots)).width > MOST_BINAGG_TERMS:
        raise TabtwinError(
            f"binagg takes at most {MOST_BINAGG_TERMS:,} columns and categories in all. Use --method marginals."
        )

    def scaled(values: Values) -> Floats:
        made = variables(values)
        return np.array([slot.scaled(made[slot.ruler.name]) for slot in slots])

    release = release_bins(vault.ledger, fields, vault.hold(scaled), rng)
    rows = max(float(release.sums[:, 0].sum()), 1.0)
    warn_of_noise(rows, 5 * fields.width * release.count_sigma)
    generator = Binagg.from_release(slots, release)
    marginals = [
        quantity_marginal(drawn, ruler.grid, ColumnSettings(), ruler.levels) if ruler.points else label_marginal(drawn)
        for ruler, drawn in zip(rulers, generator.draw([], PILOT_ROWS, rng, {})[0], strict=True)
    ]
    return generator, marginals, rows
