"""The commands that give evidence: audit, compare and regress."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import tabtwin
from tabtwin.cli import options as o
from tabtwin.cli.console import AUDIT_FAILED, Console, command
from tabtwin.files import check_outputs

if TYPE_CHECKING:
    from tabtwin.report.results import Audit, Comparison


def _deliver(
    console: Console, result: "Audit | Comparison", report: Path | None, json: Path | None, *, failed: bool
) -> None:
    if report:
        result.to_html(report)
    if json:
        result.to_json(json)
    console.say(repr(result), f"Report: {report}" if report else "For the full report, add --report FILE.html.")
    if failed:
        raise SystemExit(AUDIT_FAILED)


def audit(
    train: Annotated[Path, typer.Argument(help="The real rows that the generator saw.", metavar="TRAIN")],
    synthetic: Annotated[Path, typer.Argument(help="The synthetic rows, from any tool.", metavar="SYNTHETIC")],
    holdout: Annotated[Path, o.option(None, help="Real rows that the generator did not see.", metavar="REAL")],
    target: o.Target = None,
    schema: o.SchemaFile = None,
    person: o.Person = None,
    no_person: o.NoPerson = False,
    seed: o.Seed = None,
    estimator: Annotated[
        str | None, o.option(o.AUDIT, help="boosted (default), forest or linear.", metavar="NAME")
    ] = None,
    metric: Annotated[str | None, o.option(o.AUDIT, help="A scikit-learn scorer, such as f1.", metavar="NAME")] = None,
    model: Annotated[
        Path | None, o.option(o.AUDIT, help="The twin's model, for repeated draws.", metavar="FILE")
    ] = None,
    report: o.Report = None,
    json: o.Json = None,
    strict: o.Strict = False,
    sep: o.Sep = None,
    encoding: o.Encoding = "utf-8",
    sheet: o.Sheet = None,
    header: o.Header = None,
    na: o.Na = None,
    decimal: o.Decimal = None,
) -> None:
    """Judge a synthetic table's fidelity, utility and privacy."""
    given = dict(locals())
    with command() as console:
        check_outputs([report, json], [train, synthetic, holdout, schema, model])
        result = tabtwin.audit(
            train,
            synthetic,
            holdout,
            target=target,
            schema=schema,
            person=o.person(given),
            estimator=estimator,
            metric=metric,
            model=tabtwin.load(model) if model else None,
            seed=seed or 0,
            reading=o.reading(given),
            progress=console.progress,
        )
        _deliver(console, result, report, json, failed=strict and result.failed)


def compare(
    data: o.Data,
    methods: Annotated[str | None, o.option(o.FIT, help="The methods, joined by commas.", metavar="A,B,C")] = None,
    target: o.Target = None,
    schema: o.SchemaFile = None,
    person: o.Person = None,
    no_person: o.NoPerson = False,
    seed: o.Seed = None,
    report: o.Report = None,
    json: o.Json = None,
    strict: Annotated[
        bool, o.option(o.AUDIT, "--strict", help="Exit with status 3 if even the best has a `fail`.")
    ] = False,
    holdout_share: o.HoldoutShare = 0.2,
    epsilon: Annotated[list[str] | None, o.option(o.PRIVACY, help="Budgets to compare.", metavar="E1,E2")] = None,
    delta: o.Delta = None,
    mu: Annotated[list[str] | None, o.option(o.PRIVACY, help="Budgets in Gaussian DP.", metavar="M1,M2")] = None,
    domain_from_data: o.DomainFromData = False,
    sep: o.Sep = None,
    encoding: o.Encoding = "utf-8",
    sheet: o.Sheet = None,
    header: o.Header = None,
    na: o.Na = None,
    decimal: o.Decimal = None,
) -> None:
    """Rank methods, or privacy budgets, on one split, and recommend one."""
    given = dict(locals())
    with command() as console:
        check_outputs([report, json], [data, schema])
        private: dict[str, Any] = o.privacy(given) | {
            "epsilon": o.budgets("epsilon", epsilon),
            "mu": o.budgets("mu", mu),
        }
        result = tabtwin.compare(
            data,
            o.listed(methods),
            target=target,
            holdout_share=holdout_share,
            seed=seed,
            reading=o.reading(given),
            progress=console.progress,
            **private,
        )
        _deliver(console, result, report, json, failed=strict and result.failed)


def regress(
    data: o.Data,
    target: Annotated[str, o.option(None, help="The column to explain.", metavar="COL")],
    features: Annotated[str | None, o.option(None, help="By default, every other column.", metavar="A,B")] = None,
    method: Annotated[str | None, o.option(None, help="binagg (default) or ssp.", metavar="NAME")] = None,
    missing: Annotated[
        str, o.option(None, help="drop (default), impute, or keep codes as numbers.", metavar="HOW")
    ] = "drop",
    standardize: Annotated[
        bool, o.option(None, "--standardize", help="Scale the features to mean 0 and sd 1.")
    ] = False,
    no_intercept: Annotated[bool, o.option(None, "--no-intercept", help="Fit through the origin.")] = False,
    synthetic: Annotated[Path | None, o.option(None, help="Also write rows that give this fit.", metavar="OUT")] = None,
    json: Annotated[
        Path | None, o.option(None, "--json", help="Also write the result as JSON.", metavar="FILE")
    ] = None,
    schema: o.SchemaFile = None,
    person: o.Person = None,
    no_person: o.NoPerson = False,
    seed: o.Seed = None,
    epsilon: o.Epsilon = None,
    delta: o.Delta = None,
    mu: o.Mu = None,
    domain_from_data: o.DomainFromData = False,
    sep: o.Sep = None,
    encoding: o.Encoding = "utf-8",
    sheet: o.Sheet = None,
    header: o.Header = None,
    na: o.Na = None,
    decimal: o.Decimal = None,
) -> None:
    """Fit a linear regression under a privacy budget, with valid intervals."""
    given = dict(locals())
    with command() as console:
        from tabtwin.tables.writing import check_format

        check_outputs([synthetic, json], [data, schema])
        if synthetic:
            check_format(synthetic)
        result = tabtwin.regress(
            data,
            target=target,
            features=None if features is None else o.listed(features),
            method=method,
            intercept=not no_intercept,
            missing=missing,
            standardize=standardize,
            seed=seed,
            reading=o.reading(given),
            **o.privacy(given),
        )
        console.say(result.summary())  # first: the budget is spent, whatever becomes of the files
        if json:
            result.to_json(json)
        if synthetic:
            result.write_synthetic(synthetic, seed=seed)
            console.say(
                f"\nWrote {synthetic} from the same release, at no more budget.",
                "Least squares on it gives these coefficients, but not their intervals.",
                "It has a bin column, and its values may lie outside the bounds.",
            )
