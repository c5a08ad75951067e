"""The commands that make a twin: synth, schema, fit, sample and inspect."""

import json as json_text
import textwrap
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import tabtwin
from tabtwin.cli import options
from tabtwin.cli.console import AUDIT_FAILED, Console, command
from tabtwin.cli.options import (
    AUDIT,
    SAMPLE,
    BudgetOptions,
    Fitting,
    PersonOptions,
    Reading,
    Sampling,
    SurveyOptions,
    option,
)
from tabtwin.cli.outputs import Outputs, certify
from tabtwin.errors import TabtwinError, listing
from tabtwin.losses import in_brief
from tabtwin.paths import report_beside, subject_of_report

if TYPE_CHECKING:
    from tabtwin.dp.guarantee import Guarantee
    from tabtwin.linked.model import FittedModel
    from tabtwin.tables.output import Output

SHOWN_SUPPRESSIONS = 3
WIDTH = 110
POPULATION = "Of a survey, draw the population that its weights stand for. Each weight is then 1."


def synth(
    *,
    data: options.Data,
    output: options.Out,
    replace: options.Replace = False,
    fitting: Fitting,
    people: PersonOptions,
    survey: SurveyOptions,
    public: options.Public = None,
    sampling: Sampling,
    analysis: options.Analyses = None,
    cohort: options.Cohort = None,
    purpose: options.Purpose = None,
    report: options.Report = None,
    json: options.Json = None,
    strict: Annotated[bool, option(AUDIT, "--strict", help="Withhold the twin on any `fail`.")] = False,
    force: Annotated[bool, option(AUDIT, "--force", help="Publish the twin even if it would be withheld.")] = False,
    holdout_share: options.HoldoutShare = 0.2,
    no_audit: Annotated[bool, option(AUDIT, "--no-audit", help="Fit on every row, and skip the audit.")] = False,
    spending: BudgetOptions,
    reading: Reading,
) -> None:
    """Make a synthetic twin, audit it, write a report, and publish the twin unless it fails Privacy."""
    with command() as console, Outputs(data, fitting.schema, fitting.start_from, spending.account) as outputs:
        from tabtwin.jobs import synth as job
        from tabtwin.jobs.judging import Question

        if no_audit and (report or json or strict or analysis or cohort or purpose):
            raise TabtwinError(
                "--report, --json, --strict, --analysis, --cohort and --purpose need the audit. Leave out --no-audit."
            )
        if force and strict:
            raise TabtwinError("Give --force or --strict, not both.")
        plan = job.SynthPlan(
            fit=fitting.plan(data, people, survey, spending, console.progress, public),
            reading=reading.options(data, target=output),
            asked=sampling.options(),
            holdout_share=None if no_audit else holdout_share,
            question=Question(analyses=analysis or (), cohort=cohort, purpose=options.purpose_for(purpose, output)),
            strictness="force" if force else "strict" if strict else "usual",
        )
        destination = outputs.twin(output, data, plan.reading, replace=replace)
        out = destination.output
        page = None if no_audit else outputs.file(report or _default_report(out.path))
        figures = outputs.file(json)
        certificate = outputs.file(spending.certificate)
        reports = [claim for claim in (page, figures) if claim]
        outcome = job.synth(data, destination, plan, reports)
        audit = outcome.audit
        # Without a report there is no other place to read them.
        for text in in_brief(outcome.losses) if audit else [loss.text for loss in outcome.losses]:
            console.note(f"Note: {text}")
        heading = "Drew a twin" if outcome.withheld else _heading(outcome.model.guarantee, out)
        _say_model(console, heading, outcome.model, outcome.rows, outcome.lines)
        _say_accounts(console, [] if outcome.withheld else outcome.accounts)
        _say_wrapped(console, certify(certificate, outcome.model.guarantee, [out.own_file]))
        if audit and page:
            page.write_text(audit.to_html())
            if figures:
                figures.write_text(audit.to_json())
            console.say("")
            if plan.fit.budget:
                console.say("For the owner alone, as it reads the real rows with no noise:")
            console.say(repr(audit), f"Report{' (owner only)' * bool(plan.fit.budget)}: {page.name}")
        if outcome.withheld:
            advice = "leave out --strict" if strict else "give --force"
            text = f"Withheld, since {outcome.withheld}. {out} is as it was. To publish all the same, {advice}."
            _say_wrapped(console, [text])
        if outcome.withheld or (strict and (audit is None or audit.failed)):
            raise SystemExit(AUDIT_FAILED)


def _default_report(twin: Path) -> Path:
    """The user did not name it, so it may replace only another report."""
    report = report_beside(twin)
    if report.exists() and subject_of_report(report) is None:
        raise TabtwinError(f"{report} exists, and is no report of tabtwin's. Move it, or name one with --report.")
    return report


def _say_model(
    console: Console, heading: str, model: "FittedModel", rows: dict[str, int] | None = None, lines: Sequence[str] = ()
) -> None:
    """What was made, with its `rows` if it is a twin, and the `lines` about its structure."""
    from tabtwin.linked.description import prose_lines, survey_lines

    if not model.structure.is_lone:
        counts = f" Rows: {listing([f'{name} ({count:,})' for name, count in rows.items()], 10)}." if rows else ""
        _say_wrapped(console, [f"{heading}: {len(model.shown)} tables, keeping {len(model.rules)} rule(s).{counts}"])
    else:
        console.say(f"{heading}: {f'{sum(rows.values()):,} rows, ' if rows else ''}{_made_by(model)}")
        lines = [*_structure_lines(model), *lines]
    _say_wrapped(
        console,
        [*lines, *prose_lines(model), *survey_lines(model), *([model.guarantee.sentence] if model.guarantee else [])],
    )


def _say_accounts(console: Console, accounts: list[str]) -> None:
    if accounts:
        console.say("Log in with your password as:", *(f"  {line}" for line in accounts))


def _say_wrapped(console: Console, texts: list[str]) -> None:
    for text in texts:
        console.say(*textwrap.wrap(text, WIDTH, subsequent_indent="  ", break_on_hyphens=False, break_long_words=False))


def _heading(guarantee: "Guarantee | None", output: "Output | Path") -> str:
    if not (guarantee and guarantee.is_full):
        return f"Wrote {output}"
    if isinstance(output, Path) or output.is_all_ours:
        return f"May be released: {output}"
    return f"May be released: the rows written to {output} (and nothing else that it holds)"


def _made_by(fitted: "FittedModel") -> str:
    count = len(fitted.rules)
    rules = f", keeping {count} {'rule' if count == 1 else 'rules'}" if count else ""
    return f"{len(fitted.lone.table.layout.whole_names())} columns, by {fitted.method}{rules}."


def _structure_lines(fitted: "FittedModel") -> list[str]:
    from tabtwin.linked.description import history_lines, person_lines
    from tabtwin.model.entities import is_invented

    model = fitted.lone.table
    texts = [*person_lines(fitted), *history_lines(fitted)]
    if invented := [name for name, one in model.columns.items() if is_invented(one) and one.kind != "prose"]:
        texts.append(f"Invented afresh: {listing(invented, 20)}.")
    if composites := [name for name in model.layout.whole_names() if model.layout.composite_of(name)]:
        parts = [f"{name} ({len(model.layout.parts_of(name))})" for name in composites]
        texts.append(f"Modelled by their parts: {', '.join(parts)}.")
    return texts


def schema(
    *,
    data: options.Data,
    output: Annotated[
        Path | None, option(None, "--output", "-o", help="Write it here, and not to the screen.", metavar="FILE.toml")
    ] = None,
    people: PersonOptions,
    survey: SurveyOptions,
    text: options.Text = None,
    public: options.Public = None,
    reading: Reading,
) -> None:
    """Show what was understood of each column, and why, as a file to edit."""
    with command() as console, Outputs(data) as outputs:
        file = outputs.file(output)
        draft = tabtwin.draft_schema(
            data,
            person=people.declared(),
            order=people.order,
            weight=survey.weight,
            strata=survey.strata,
            cluster=survey.cluster,
            text=text or (),
            public=options.listed(public),
            reading=reading.options(data),
        )
        if file:
            file.write_text(draft)
        console.say(f"Wrote {output}. Edit it, then pass it with --schema." if output else draft.rstrip())


def fit(
    *,
    data: options.Data,
    output: Annotated[Path, option(None, "--output", "-o", help="The model file to write.", metavar="MODEL")],
    fitting: Fitting,
    people: PersonOptions,
    survey: SurveyOptions,
    public: options.Public = None,
    spending: BudgetOptions,
    scheduler: options.Scheduler = None,
    reading: Reading,
) -> None:
    """Learn a model from a table, and save it."""
    with command() as console, Outputs(data, fitting.schema, fitting.start_from, spending.account) as outputs:
        from tabtwin.jobs.fit import fit_data
        from tabtwin.linked.storage import save_model

        file = outputs.file(output)
        certificate = outputs.file(spending.certificate)
        plan = fitting.plan(data, people, survey, spending, console.progress, public)
        model, lines = fit_data(data, plan, reading.options(data), scheduler)
        save_model(model, file)
        if notes := model.structure.is_lone and model.tables[model.structure.person].suppressed:
            more = "; and more" * (len(notes) > SHOWN_SUPPRESSIONS)
            lines.append(f"Suppressed: {'; '.join(notes[:SHOWN_SUPPRESSIONS])}{more}.")
        _say_model(console, _heading(model.guarantee, output), model, lines=lines)
        _say_wrapped(console, certify(certificate, model.guarantee, [output]))


def sample(
    *,
    model: options.ModelFile,
    output: options.Out,
    replace: options.Replace = False,
    sampling: Sampling,
    population: Annotated[bool, option(SAMPLE, "--population", help=POPULATION)] = False,
    seed: options.Seed = None,
    table: Annotated[str | None, option(None, help="In a database, the name of a lone table.", metavar="NAME")] = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Draw rows from a saved model."""
    with command() as console:
        from tabtwin.io.destination import claimed_output
        from tabtwin.jobs.marks import input_marks
        from tabtwin.jobs.writing import write_sample
        from tabtwin.linked.storage import load_model
        from tabtwin.model.plan import settled_seed
        from tabtwin.tables.output import Output

        out = Output.of(output, table=table, replace=replace)
        fitted = load_model(model)
        with claimed_output(out, fitted.source_marks | input_marks(model)) as destination:
            console.progress("Sampling")
            drawn = sampling.options(population=population).sample(fitted, settled_seed(seed))
            rows = write_sample(drawn, destination, scheduler)
        _say_model(console, _heading(fitted.guarantee, out), fitted, rows)
        _say_accounts(console, drawn.finisher.accounts)


def inspect(
    model: options.ModelFile, json: Annotated[bool, option(None, "--json", help="Print it as JSON.")] = False
) -> None:
    """Show a model's method, columns, rules and privacy ledger, and what its file holds."""
    with command() as console:
        loaded = tabtwin.load(model)
        console.say(json_text.dumps(loaded.to_dict(), indent=1) if json else loaded.inspect())
