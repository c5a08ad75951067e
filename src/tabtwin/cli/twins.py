"""The commands that make a twin: synth, schema, fit, sample and inspect."""

import json as json_text
import textwrap
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import tabtwin
from tabtwin.cli import options
from tabtwin.cli.console import AUDIT_FAILED, Console, command
from tabtwin.cli.options import AUDIT, Fitting, People, Reading, Sampling, Spending, option
from tabtwin.cli.outputs import Outputs, certify
from tabtwin.errors import TabtwinError
from tabtwin.files import report_beside, subject_of_report

if TYPE_CHECKING:
    from tabtwin.dp.guarantee import Guarantee
    from tabtwin.linked.history_model import FittedTable
    from tabtwin.linked.related.model import RelatedModel
    from tabtwin.tables.output import Output

SHOWN_SUPPRESSIONS = 3
WIDTH = 110


def synth(
    *,
    data: options.Data,
    output: options.Out,
    replace: options.Replace = False,
    fitting: Fitting,
    people: People,
    public: options.Public = None,
    sampling: Sampling,
    analysis: options.Analyses = None,
    report: options.Report = None,
    json: options.Json = None,
    strict: options.Strict = False,
    holdout_share: options.HoldoutShare = 0.2,
    no_audit: Annotated[bool, option(AUDIT, "--no-audit", help="Fit on every row, and skip the audit.")] = False,
    spending: Spending,
    reading: Reading,
) -> None:
    """Make a synthetic twin of a table, audit it and write a report."""
    with command() as console, Outputs(data, fitting.schema, spending.account) as outputs:
        from tabtwin.jobs import related
        from tabtwin.jobs import synth as job
        from tabtwin.jobs.related_audit import refuse_analyses
        from tabtwin.jobs.related_model import refuse_row_requests
        from tabtwin.jobs.related_synth import synth_related

        if no_audit and (report or json or strict or analysis):
            raise TabtwinError("--report, --json, --strict and --analysis need the audit. Leave out --no-audit.")
        plan = fitting.plan(people, spending, console.progress, public)
        read = reading.options(data, target=output)
        destination = outputs.twin(output, data, read, replace=replace)
        out = destination.output
        page = None if no_audit else outputs.file(report or _default_report(out.path))
        figures = outputs.file(json)
        certificate = outputs.file(spending.certificate)
        reports = [claim for claim in (page, figures) if claim]
        share = None if no_audit else holdout_share
        if related.are_several(data, plan.schema, read):
            refuse_analyses(analysis)
            refuse_row_requests(rows=sampling.rows, where=sampling.where, balance=sampling.balance)
            made = synth_related(
                data,
                destination,
                plan=plan,
                reading=read,
                people=sampling.options().people,
                holdout_share=share,
                reports=reports,
            )
            _say_tables(console, out, made.model, made.rows)
            _say_wrapped(console, made.lines)
            audit, guarantee = made.audit, made.model.guarantee
        else:
            outcome = job.synth(
                data,
                destination,
                plan=plan,
                reading=read,
                asked=sampling.options(),
                holdout_share=share,
                analyses=analysis or (),
                reports=reports,
            )
            console.say(
                f"{_heading(outcome.fitted.single.guarantee, out)}: {outcome.rows:,} rows, {_made_by(outcome.fitted)}"
            )
            _say_limits(console, outcome.fitted)
            audit, guarantee = outcome.audit, outcome.fitted.single.guarantee
        _say_wrapped(console, certify(certificate, guarantee, [out.own_file]))
        if audit and page:
            page.write_text(audit.to_html())
            if figures:
                figures.write_text(audit.to_json())
            console.say("")
            if plan.budget:
                console.say("For the owner alone, as it reads the real rows with no noise:")
            console.say(repr(audit), f"Report (owner only): {page.name}" if plan.budget else f"Report: {page.name}")
        if strict and (audit is None or audit.failed):
            raise SystemExit(AUDIT_FAILED)


def _default_report(twin: Path) -> Path:
    """The user did not name it, so it may replace only another report."""
    report = report_beside(twin)
    if report.exists() and subject_of_report(report) is None:
        raise TabtwinError(f"{report} exists, and is no report of tabtwin's. Move it, or name one with --report.")
    return report


def _say_tables(console: Console, output: "Output", model: "RelatedModel", rows: dict[str, int]) -> None:
    counts = ", ".join(f"{name} ({count:,})" for name, count in rows.items())
    text = f"{_heading(model.guarantee, output)}: {len(rows)} tables, keeping {len(model.rules)} rule(s)."
    _say_wrapped(console, [f"{text} Rows: {counts}.", *_sentences(model.guarantee)])


def _sentences(guarantee: "Guarantee | None") -> list[str]:
    return [guarantee.sentence] if guarantee else []


def _say_wrapped(console: Console, texts: list[str]) -> None:
    for text in texts:
        console.say(*textwrap.wrap(text, WIDTH, subsequent_indent="  ", break_on_hyphens=False))


def _heading(guarantee: "Guarantee | None", output: "Output | Path") -> str:
    if not (guarantee and guarantee.is_full):
        return f"Wrote {output}"
    if isinstance(output, Path) or output.is_all_ours:
        return f"May be released: {output}"
    return f"May be released: the rows written to {output} (and nothing else that it holds)"


def _made_by(fitted: "FittedTable") -> str:
    model = fitted.single
    count = len(fitted.rules)
    rules = f", keeping {count} {'rule' if count == 1 else 'rules'}" if count else ""
    return f"{len(model.layout.whole_names())} columns, by {model.method_name}{rules}."


def _say_limits(console: Console, fitted: "FittedTable") -> None:
    from tabtwin.linked.description import history_lines
    from tabtwin.schema.people import describe_person
    from tabtwin.schema.spec import INVENTED

    model = fitted.single
    texts = describe_person(model.person) if model.person else []
    if fitted.histories:
        texts += history_lines(fitted.histories)
    if invented := [name for name, column in model.columns.items() if column.kind in INVENTED]:
        texts.append(f"Invented afresh: {', '.join(invented)}.")
    if composites := [name for name in model.layout.whole_names() if model.layout.composite_of(name)]:
        parts = [f"{name} ({len(model.layout.parts_of(name))})" for name in composites]
        texts.append(f"Modelled by their parts: {', '.join(parts)}.")
    if model.suppressed:
        more = "; and more" if len(model.suppressed) > SHOWN_SUPPRESSIONS else ""
        texts.append(f"Suppressed: {'; '.join(model.suppressed[:SHOWN_SUPPRESSIONS])}{more}.")
    if model.guarantee:
        texts.append(model.guarantee.sentence)
    _say_wrapped(console, texts)


def schema(
    *,
    data: options.Data,
    output: Annotated[
        Path | None, option(None, "--output", "-o", help="Write it here, and not to the screen.", metavar="FILE.toml")
    ] = None,
    people: People,
    public: options.Public = None,
    reading: Reading,
) -> None:
    """Show what was understood of each column, and why, as a file to edit."""
    with command() as console, Outputs(data) as outputs:
        file = outputs.file(output)
        text = tabtwin.draft_schema(
            data,
            person=people.declared(),
            order=people.order,
            public=options.listed(public),
            reading=reading.options(data),
        )
        if file:
            file.write_text(text)
        console.say(f"Wrote {output}. Edit it, then pass it with --schema." if output else text.rstrip())


def fit(
    *,
    data: options.Data,
    output: Annotated[Path, option(None, "--output", "-o", help="The model file to write.", metavar="MODEL")],
    fitting: Fitting,
    people: People,
    public: options.Public = None,
    spending: Spending,
    scheduler: options.Scheduler = None,
    reading: Reading,
) -> None:
    """Learn a model from a table, and save it."""
    with command() as console, Outputs(data, fitting.schema, spending.account) as outputs:
        from tabtwin.jobs import related
        from tabtwin.jobs.fit import fit_one, fit_tables
        from tabtwin.linked.storage import save_model

        file = outputs.file(output)
        certificate = outputs.file(spending.certificate)
        plan = fitting.plan(people, spending, console.progress, public)
        read = reading.options(data)
        if related.are_several(data, plan.schema, read):
            fitted, lines = fit_tables(data, plan, read)
            save_model(fitted, file)
            guarantee = fitted.guarantee
            made = f"{len(fitted.shown)} tables, keeping {len(fitted.rules)} rule(s)."
            console.say(f"{_heading(guarantee, output)}: {made}")
            _say_wrapped(console, [*lines, *_sentences(guarantee), *certify(certificate, guarantee, [output])])
            return
        model = fit_one(data, plan, read, scheduler)
        save_model(model, file)
        console.say(f"{_heading(model.single.guarantee, output)}: {_made_by(model)}")
        _say_limits(console, model)
        _say_wrapped(console, certify(certificate, model.single.guarantee, [output]))


def sample(
    *,
    model: options.ModelFile,
    output: options.Out,
    replace: options.Replace = False,
    sampling: Sampling,
    seed: options.Seed = None,
    table: Annotated[str | None, option(None, help="In a database, the name of a lone table.", metavar="NAME")] = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Draw rows from a saved model."""
    with command() as console:
        from tabtwin.jobs.related_model import related_sample, write_related
        from tabtwin.jobs.sources import input_marks
        from tabtwin.jobs.writing import write_sample
        from tabtwin.linked.related.model import RelatedModel
        from tabtwin.linked.storage import load_model, source_marks
        from tabtwin.model.plan import settled_seed
        from tabtwin.tables.destination import claimed_output
        from tabtwin.tables.output import Output

        out = Output.of(output, table=table, replace=replace)
        fitted = load_model(model)
        with claimed_output(out, source_marks(fitted) | input_marks(model)) as destination:
            console.progress("Sampling")
            if isinstance(fitted, RelatedModel):
                asked = {"rows": sampling.rows, "where": sampling.where, "balance": sampling.balance}
                drawn = related_sample(fitted, sampling.people, seed, **asked)
                _say_tables(console, out, fitted, write_related(drawn, destination, scheduler))
                return
            rows = write_sample(sampling.options().sample(fitted, settled_seed(seed)), destination, scheduler)
        console.say(f"Wrote {out}: {rows:,} rows, {_made_by(fitted)}")
        if guarantee := fitted.single.guarantee:
            console.say(*textwrap.wrap(guarantee.sentence, WIDTH))


def inspect(
    model: options.ModelFile, json: Annotated[bool, option(None, "--json", help="Print it as JSON.")] = False
) -> None:
    """Show a model's method, columns, rules and privacy ledger, and what its file holds."""
    with command() as console:
        loaded = tabtwin.load(model)
        console.say(json_text.dumps(loaded.to_dict(), indent=1) if json else loaded.inspect())
