"""The commands that give evidence: audit, compare and regress."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import tabtwin
from tabtwin.claims import Claim
from tabtwin.cli import options
from tabtwin.cli.console import AUDIT_FAILED, Console, command
from tabtwin.cli.options import AUDIT, FIT, PRIVACY, BudgetOptions, PersonOptions, Reading, SurveyOptions, option
from tabtwin.cli.outputs import Outputs, certify

if TYPE_CHECKING:
    from tabtwin.report.results import Audit, Comparison


def _deliver(
    console: Console, result: "Audit | Comparison", report: Claim | None, json: Claim | None, *, failed: bool
) -> None:
    if report:
        report.write_text(result.to_html())
    if json:
        json.write_text(result.to_json())
    console.say(repr(result), f"Report: {report.name}" if report else "For the full report, add --report FILE.html.")
    if failed:
        raise SystemExit(AUDIT_FAILED)


def audit(
    *,
    train: Annotated[str, typer.Argument(help="The real rows that the generator saw.", metavar="TRAIN")],
    synthetic: Annotated[str, typer.Argument(help="The synthetic rows, from any tool.", metavar="SYNTHETIC")],
    holdout: Annotated[str, option(None, help="Real rows that the generator did not see.", metavar="REAL")],
    target: options.Target = None,
    schema: options.SchemaFile = None,
    people: PersonOptions,
    survey: SurveyOptions,
    text: options.Text = None,
    public: options.Public = None,
    seed: options.Seed = None,
    estimator: Annotated[str | None, option(AUDIT, help="boosted (default), forest or linear.", metavar="NAME")] = None,
    metric: Annotated[str | None, option(AUDIT, help="A scikit-learn scorer, such as f1.", metavar="NAME")] = None,
    model: Annotated[Path | None, option(AUDIT, help="The twin's model, for repeated draws.", metavar="FILE")] = None,
    analysis: options.Analyses = None,
    cohort: options.Cohort = None,
    purpose: options.Purpose = None,
    report: options.Report = None,
    json: options.Json = None,
    strict: options.Strict = False,
    reading: Reading,
) -> None:
    """Judge a synthetic table's fidelity, utility and privacy."""
    with command() as console, Outputs(train, synthetic, holdout, schema, model) as outputs:
        from tabtwin.linked.storage import load_model

        fitted = load_model(model) if model else None
        outputs.spare(fitted.source_marks if fitted else ())
        files = outputs.file(report), outputs.file(json)
        result = tabtwin.audit(
            train,
            synthetic,
            holdout,
            target=target,
            schema=schema,
            person=people.declared(),
            order=people.order,
            weight=survey.weight,
            strata=survey.strata,
            cluster=survey.cluster,
            text=text or (),
            public=options.listed(public),
            estimator=estimator,
            metric=metric,
            analyses=analysis or (),
            cohort=cohort,
            purpose=options.purpose_for(purpose, synthetic),
            model=tabtwin.Model(fitted) if fitted else None,
            seed=seed or 0,
            reading=reading.options(train, synthetic, holdout),
            progress=console.progress,
        )
        _deliver(console, result, *files, failed=strict and result.failed)


def compare(
    *,
    data: options.Data,
    methods: Annotated[str | None, option(FIT, help="The methods, joined by commas.", metavar="A,B,C")] = None,
    target: options.Target = None,
    schema: options.SchemaFile = None,
    people: PersonOptions,
    survey: SurveyOptions,
    text: options.Text = None,
    public: options.Public = None,
    seed: options.Seed = None,
    analysis: options.Analyses = None,
    cohort: options.Cohort = None,
    purpose: options.Purpose = None,
    report: options.Report = None,
    json: options.Json = None,
    strict: Annotated[
        bool, option(AUDIT, "--strict", help="Exit with status 3 if even the best has a `fail`.")
    ] = False,
    holdout_share: options.HoldoutShare = 0.2,
    epsilon: Annotated[list[str] | None, option(PRIVACY, help="Budgets to compare.", metavar="E1,E2")] = None,
    delta: options.Delta = None,
    mu: Annotated[list[str] | None, option(PRIVACY, help="Budgets in Gaussian DP.", metavar="M1,M2")] = None,
    domain_from_data: options.DomainFromData = False,
    max_rows: options.MaxRows = None,
    account: options.AccountFile = None,
    reading: Reading,
) -> None:
    """Rank methods, or privacy budgets, on one split, and recommend one."""
    with command() as console, Outputs(data, schema, account) as outputs:
        files = outputs.file(report), outputs.file(json)
        if epsilon or mu:
            options.check_domain(schema, domain_from_data=domain_from_data)
        result = tabtwin.compare(
            data,
            options.listed(methods),
            target=target,
            analyses=analysis or (),
            cohort=cohort,
            purpose=options.purpose_for(purpose, ""),
            holdout_share=holdout_share,
            seed=seed,
            reading=reading.options(data),
            progress=console.progress,
            schema=schema,
            person=people.declared(),
            order=people.order,
            weight=survey.weight,
            strata=survey.strata,
            cluster=survey.cluster,
            text=text or (),
            public=options.listed(public),
            epsilon=options.budgets("epsilon", epsilon),
            delta=delta,
            mu=options.budgets("mu", mu),
            domain_from_data=domain_from_data,
            max_rows=max_rows,
            account=account,
        )
        _deliver(console, result, *files, failed=strict and result.failed)


def regress(
    *,
    data: options.Data,
    target: Annotated[str, option(None, help="The column to explain.", metavar="COL")],
    features: Annotated[str | None, option(None, help="By default, every other column.", metavar="A,B")] = None,
    method: Annotated[str | None, option(None, help="binagg (default) or ssp.", metavar="NAME")] = None,
    missing: Annotated[
        str, option(None, help="drop (default), impute, or keep codes as numbers.", metavar="HOW")
    ] = "drop",
    standardize: Annotated[bool, option(None, "--standardize", help="Scale the features to mean 0 and sd 1.")] = False,
    no_intercept: Annotated[bool, option(None, "--no-intercept", help="Fit through the origin.")] = False,
    synthetic: Annotated[str | None, option(None, help="Also write rows that give this fit.", metavar="OUT")] = None,
    replace: options.Replace = False,
    json: Annotated[Path | None, option(None, "--json", help="Also write the result as JSON.", metavar="FILE")] = None,
    schema: options.SchemaFile = None,
    people: PersonOptions,
    seed: options.Seed = None,
    spending: BudgetOptions,
    reading: Reading,
) -> None:
    """Fit a linear regression under a privacy budget, with valid intervals."""
    with command() as console, Outputs(data, schema, spending.account) as outputs:
        from tabtwin.io.formats import check_table_output, drafted_table

        read = reading.options(data, target=synthetic)
        out = None if synthetic is None else outputs.twin(synthetic, data, read, replace=replace)
        figures = outputs.file(json)
        certificate = outputs.file(spending.certificate)
        if out:
            check_table_output(out)
        spending.check(schema)
        result = tabtwin.regress(
            data,
            target=target,
            features=None if features is None else options.listed(features),
            method=method,
            intercept=not no_intercept,
            missing=missing,
            standardize=standardize,
            seed=seed,
            reading=read,
            schema=schema,
            person=people.declared(),
            order=people.order,
            epsilon=spending.epsilon,
            delta=spending.delta,
            mu=spending.mu,
            domain_from_data=spending.domain_from_data,
            max_rows=spending.max_rows,
            account=spending.account,
        )
        console.say(result.summary())  # first: the budget is spent, whatever becomes of the files
        if figures:
            figures.write_text(result.to_json())
        if out:
            rows = result._synthetic_table(seed)  # noqa: SLF001
            with drafted_table(out, [rows.frame], rows.layout) as draft:
                out.publish(draft)
            console.say(
                f"\nWrote {out.output} from the same release, at no more budget.",
                "Least squares on it gives these coefficients, but not their intervals.",
                "It has a bin column, and its values may lie outside the bounds.",
            )
        released = [json, out.output.own_file if out else None]
        for line in certify(certificate, result._guarantee, released):  # noqa: SLF001
            console.say(line)


def account(
    file: Annotated[Path, typer.Argument(help="The account: one for each body of data.", metavar="FILE")],
    epsilon: Annotated[float | None, option(PRIVACY, help="Open it, with this cap.", metavar="E")] = None,
    delta: options.Delta = None,
    mu: Annotated[float | None, option(PRIVACY, help="The cap in Gaussian DP.", metavar="M")] = None,
) -> None:
    """Open an account that caps all releases from a body of data, or show what it has spent."""
    with command() as console:
        console.say(repr(tabtwin.account(file, epsilon=epsilon, delta=delta, mu=mu)))
