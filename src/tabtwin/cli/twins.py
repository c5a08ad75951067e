"""The commands that make a twin: demo, synth, schema, fit, sample and inspect."""

import json as json_text
import textwrap
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from tabtwin.cli import options as o
from tabtwin.cli.console import AUDIT_FAILED, Console, command
from tabtwin.errors import TabtwinError
from tabtwin.files import check_outputs, write_text

if TYPE_CHECKING:
    from tabtwin.model.blueprint import Blueprint

SHOWN_SUPPRESSIONS = 3


def demo(
    output: Annotated[Path, o.option(None, "--output", "-o", help="The folder to write.", metavar="DIR")] = Path(
        "tabtwin-demo"
    ),
) -> None:
    """Do the whole job on a built-in example table."""
    with command() as console:
        from tabtwin import example_table, write

        output.mkdir(parents=True, exist_ok=True)
        write(example_table(), output / "patients.csv")
        console.say(f"Wrote {output / 'patients.csv'}, a made-up table that stands in for yours. Now running:")
        console.say(
            f"  tabtwin synth {output / 'patients.csv'} -o {output / 'twin.csv'} --target readmitted --seed 0\n"
        )
    synth(output / "patients.csv", output / "twin.csv", target="readmitted", seed=0)


def synth(
    data: o.Data,
    output: o.Out,
    method: o.Method = None,
    schema: o.SchemaFile = None,
    person: o.Person = None,
    no_person: o.NoPerson = False,
    seed: o.Seed = None,
    target: o.Target = None,
    effort: o.Effort = None,
    settings: o.Settings = None,
    rows: o.Rows = None,
    where: o.Where = None,
    balance: o.Balance = None,
    report: o.Report = None,
    json: o.Json = None,
    strict: o.Strict = False,
    holdout_share: o.HoldoutShare = 0.2,
    no_audit: Annotated[bool, o.option(o.AUDIT, "--no-audit", help="Fit on every row, and skip the audit.")] = False,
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
    """Make a synthetic twin of a table, audit it and write a report."""
    given = dict(locals())
    with command() as console:
        from tabtwin.jobs import synth as job
        from tabtwin.model.entry import FitPlan
        from tabtwin.tables.writing import check_format

        if no_audit and (report or json or strict):
            raise TabtwinError("--report, --json and --strict need the audit. Leave out --no-audit.")
        plan = FitPlan.checked(**o.fitting(given), progress=console.progress)
        check_format(output)
        report = None if no_audit else report or output.with_name(f"{output.stem}.report.html")
        check_outputs([output, report, json], [data, schema])
        outcome = job.synth(
            data,
            output,
            plan,
            o.reading(given),
            job.Wish(rows, where or (), balance),
            None if no_audit else holdout_share,
        )
        blueprint = outcome.sample.blueprint
        count = outcome.sample.rows
        private = plan.budget is not None
        console.say(f"{_heading(blueprint)} {output}: {count:,} rows, {_made_by(blueprint)}")
        _say_limits(console, blueprint)
        if outcome.audit:
            outcome.audit.to_html(report)
            if json:
                outcome.audit.to_json(json)
            heading = ["For the owner alone, as it reads the real rows with no noise:"] * private
            console.say("", *heading, repr(outcome.audit), f"Report{' (owner only)' * private}: {report}")
        if strict and (outcome.audit is None or outcome.audit.failed):
            raise SystemExit(AUDIT_FAILED)


def _heading(blueprint: "Blueprint") -> str:
    return "May be released:" if blueprint.guarantee and blueprint.guarantee.is_full else "Wrote"


def _made_by(blueprint: "Blueprint") -> str:
    count = len(blueprint.rules.all)
    return (
        f"{len(blueprint.columns)} columns, by {blueprint.method}"
        + f", keeping {count} rule{'s' * (count > 1)}" * (count > 0)
        + "."
    )


def _say_limits(console: Console, blueprint: "Blueprint") -> None:
    from tabtwin.schema.people import describe_person

    invented = [name for name, column in blueprint.columns.items() if column.kind in ("identifier", "text")]
    hidden = blueprint.suppressed[:SHOWN_SUPPRESSIONS] + ["and more"] * (len(blueprint.suppressed) > SHOWN_SUPPRESSIONS)
    texts = describe_person(blueprint.person) if blueprint.person else []
    if invented:
        texts.append(f"Invented afresh: {', '.join(invented)}.")
    if hidden:
        texts.append(f"Suppressed: {'; '.join(hidden)}.")
    if blueprint.guarantee:
        texts.append(blueprint.guarantee.sentence)
    for text in texts:
        console.say(*textwrap.wrap(text, 110, subsequent_indent="  ", break_on_hyphens=False))


def schema(
    data: o.Data,
    output: Annotated[
        Path | None, o.option(None, "--output", "-o", help="Write it here, and not to the screen.", metavar="FILE.toml")
    ] = None,
    person: o.Person = None,
    no_person: o.NoPerson = False,
    sep: o.Sep = None,
    encoding: o.Encoding = "utf-8",
    sheet: o.Sheet = None,
    header: o.Header = None,
    na: o.Na = None,
    decimal: o.Decimal = None,
) -> None:
    """Show what was understood of each column, and why, as a file to edit."""
    given = dict(locals())
    with command() as console:
        from tabtwin import draft_schema

        check_outputs([output], [data])
        text = draft_schema(data, person=o.person(given), reading=o.reading(given))
        if output:
            write_text(output, text)
        console.say(f"Wrote {output}. Edit it, then pass it with --schema." if output else text.rstrip())


def fit(
    data: o.Data,
    output: Annotated[Path, o.option(None, "--output", "-o", help="The model file to write.", metavar="MODEL")],
    method: o.Method = None,
    schema: o.SchemaFile = None,
    person: o.Person = None,
    no_person: o.NoPerson = False,
    seed: o.Seed = None,
    target: o.Target = None,
    effort: o.Effort = None,
    settings: o.Settings = None,
    epsilon: o.Epsilon = None,
    delta: o.Delta = None,
    mu: o.Mu = None,
    domain_from_data: o.DomainFromData = False,
    scheduler: o.Scheduler = None,
    sep: o.Sep = None,
    encoding: o.Encoding = "utf-8",
    sheet: o.Sheet = None,
    header: o.Header = None,
    na: o.Na = None,
    decimal: o.Decimal = None,
) -> None:
    """Learn a model from a table, and save it."""
    given = dict(locals())
    with command() as console:
        from tabtwin.model.entry import FitPlan
        from tabtwin.model.model import Model
        from tabtwin.tables.cluster import on_cluster

        check_outputs([output], [data, schema])
        plan = FitPlan.checked(**o.fitting(given), progress=console.progress)
        with on_cluster(data, scheduler) as source:
            blueprint = plan.fit(source, o.reading(given))
        Model(blueprint).save(output)
        console.say(f"{_heading(blueprint)} {output}: {_made_by(blueprint)}")
        _say_limits(console, blueprint)


def sample(
    model: o.ModelFile,
    output: o.Out,
    rows: o.Rows = None,
    seed: o.Seed = None,
    where: o.Where = None,
    balance: o.Balance = None,
    scheduler: o.Scheduler = None,
) -> None:
    """Draw rows from a saved model."""
    with command() as console:
        from tabtwin import load
        from tabtwin.model.requests import parse_where

        check_outputs([output], [model])
        loaded = load(model)
        console.progress("Sampling")
        loaded.write(
            output, rows, seed=seed, where=parse_where(where or (), loaded.blueprint), balance=balance, client=scheduler
        )
        console.say(
            f"Wrote {output}: {loaded.blueprint.rows if rows is None else rows:,} rows, {_made_by(loaded.blueprint)}"
        )
        if guarantee := loaded.blueprint.guarantee:
            console.say(*textwrap.wrap(guarantee.sentence, 110))


def inspect(
    model: o.ModelFile, json: Annotated[bool, o.option(None, "--json", help="Print it as JSON.")] = False
) -> None:
    """Show a model's method, columns, rules and privacy ledger, and what its file holds."""
    with command() as console:
        from tabtwin import load

        loaded = load(model)
        console.say(json_text.dumps(loaded.to_dict(), indent=1) if json else loaded.inspect())
