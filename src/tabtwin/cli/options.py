"""The arguments that several commands share."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from tabtwin.errors import TabtwinError
from tabtwin.methods.registry import DEFAULT, NAMES, PRIVATE_DEFAULT, SIMULATION

if TYPE_CHECKING:
    from tabtwin.jobs.samples import SampleOptions
    from tabtwin.model.plan import FitPlan
    from tabtwin.progress import Progress
    from tabtwin.tables.table import ReadOptions

# The panels of the help.
READ = "Reading"
FIT = "Fitting"
SAMPLE = "Sampling"
AUDIT = "Audit"
PRIVACY = "Privacy budget"
SURVEY = "Survey design"


def option(panel: str | None, *names: str, help: str, metavar: str | None = None) -> Any:
    return typer.Option(*names, help=help, metavar=metavar, rich_help_panel=panel, show_default=False)


DATABASE = "or a database: .sqlite, .duckdb, postgresql:// or mysql://."
Data = Annotated[
    str,
    typer.Argument(
        help=f"A CSV, Parquet, Excel, SAS, SPSS or Stata file; several tables in a folder or a workbook; {DATABASE}",
        metavar="DATA",
    ),
]
ModelFile = Annotated[Path, typer.Argument(help="A file from `tabtwin fit`.", metavar="MODEL")]
Out = Annotated[
    str,
    option(
        None,
        "--output",
        "-o",
        help=f"The twin: a file, whose extension gives the format; a folder; a dump in .sql; {DATABASE}",
        metavar="OUT",
    ),
]
REPLACE = "Replace the twin's tables in a database, or their files in a folder, whoever wrote them."
Replace = Annotated[bool, option(None, "--replace", help=REPLACE)]
SchemaFile = Annotated[Path | None, option(FIT, help="A TOML file, as from `tabtwin schema`.", metavar="FILE")]
Seed = Annotated[int | None, option(FIT, help="The same seed gives the same result, privacy noise aside.", metavar="N")]
Target = Annotated[str | None, option(FIT, help="The column that matters most to predict.", metavar="COL")]
Scheduler = Annotated[str | None, option(None, help="Work on this Dask cluster.", metavar="ADDRESS")]
Report = Annotated[Path | None, option(AUDIT, help="Where to write the HTML report.", metavar="FILE.html")]
Json = Annotated[Path | None, option(AUDIT, "--json", help="Also write every figure as JSON.", metavar="FILE")]
Strict = Annotated[bool, option(AUDIT, "--strict", help="Exit with status 3 if a verdict is `fail`.")]
ANALYSIS = "Your own model, to compare between the tables: 'logit: died ~ age + sex'. Or ols, poisson, cox, km, mixed."
Analyses = Annotated[list[str] | None, option(AUDIT, help=f"{ANALYSIS} May be repeated.", metavar="FORMULA")]
COHORT = (
    "A SELECT that makes the analyst's table; a lone table is `data`. --target and --analysis then name its columns."
)
Cohort = Annotated[str | None, option(AUDIT, help=COHORT, metavar="SQL")]
PURPOSE = "analysis, or testing: will an application run on it? The default is testing for a twin in a database."
Purpose = Annotated[str | None, option(AUDIT, help=PURPOSE, metavar="WHAT")]
HoldoutShare = Annotated[
    float, option(AUDIT, help="The share of real rows to set aside (default 0.2).", metavar="SHARE")
]
Delta = Annotated[float | None, option(PRIVACY, help="The chance that the bound fails (default 1e-9).", metavar="D")]
FROM_DATA = "Read kinds, bounds and categories from the rows, outside the guarantee."
DomainFromData = Annotated[bool, option(PRIVACY, "--domain-from-data", help=FROM_DATA)]
MaxRows = Annotated[int | None, option(PRIVACY, help="The most rows of one person that are used.", metavar="K")]
AccountFile = Annotated[Path | None, option(PRIVACY, help="Pay from this `tabtwin account`.", metavar="FILE")]
CERTIFICATE = "Also write the page that may be released with the result."
METHOD = (
    f"One of {', '.join(NAMES)}. The default is {DEFAULT}. With a budget it is {PRIVATE_DEFAULT} or, where a person "
    f"has several rows, {SIMULATION}."
)
PERSON = (
    "The column that names the person, or several joined by commas; or the people's table. By default it is sought."
)
EXCLUDE = "Tables that are neither read nor written, joined by commas. A * stands for any letters."
DEV_PASSWORD = "Every synthetic account gets this password, hashed as the real ones are."
PUBLIC = "Among several tables, those to copy as they are, joined by commas."
Public = Annotated[list[str] | None, option(FIT, help=PUBLIC, metavar="TABLES")]
TEXT = "Learn this column's free text, which is else filler. May be repeated."
Text = Annotated[list[str] | None, option(FIT, help=TEXT, metavar="COL")]
ORDER = "The column by which a person's rows follow each other. By default it is sought too."
WHERE = "COL=VALUE, COL=LOW..HIGH, or COL= for missing. May be repeated."


@dataclass(frozen=True)
class Reading:
    sep: Annotated[str | None, option(READ, help="The separator: one character, or the word tab.", metavar="CHAR")] = (
        None
    )
    encoding: Annotated[str, option(READ, help="The text encoding, if not UTF-8.", metavar="NAME")] = "utf-8"
    sheet: Annotated[str | None, option(READ, help="A workbook's sheet, by name or number.", metavar="NAME")] = None
    header: Annotated[
        bool | None, option(READ, "--header/--no-header", help="Whether the first row names the columns.")
    ] = None
    header_rows: Annotated[int | None, option(READ, help="How many rows the header has.", metavar="N")] = None
    na: Annotated[
        list[str] | None, option(READ, help="A value that means missing. May be repeated.", metavar="VALUE")
    ] = None
    decimal: Annotated[str | None, option(READ, help="The decimal mark: a point or a comma.", metavar="CHAR")] = None

    table: Annotated[
        list[str] | None, option(READ, help="Take this table of a database. May be repeated.", metavar="NAME")
    ] = None
    query: Annotated[str | None, option(READ, help="Take the result of this SELECT statement.", metavar="SQL")] = None
    exclude: Annotated[list[str] | None, option(READ, help=EXCLUDE, metavar="TABLES")] = None

    def options(self, *sources: str, target: str | None = None) -> "ReadOptions":
        from tabtwin.tables.address import address_of
        from tabtwin.tables.table import ReadOptions

        names_target = len(self.table or ()) == 1 and address_of(target)
        if (self.query or (self.table and not names_target)) and not any(map(address_of, sources)):
            raise TabtwinError(f"--table and --query are for a database, and {sources[0]} is none.")
        return ReadOptions(
            sep=self.sep,
            encoding=self.encoding,
            sheet=self.sheet,
            header=self.header,
            na=self.na or (),
            decimal=self.decimal,
            table=self.table,
            query=self.query,
            exclude=tuple(listed(self.exclude)),
            header_rows=self.header_rows,
        )


@dataclass(frozen=True)
class PersonOptions:
    person: Annotated[str | None, option(FIT, help=PERSON, metavar="COL")] = None
    no_person: Annotated[bool, option(FIT, "--no-person", help="Each row is a person, whatever the rows suggest.")] = (
        False
    )

    order: Annotated[str | None, option(FIT, help=ORDER, metavar="COL")] = None

    def declared(self) -> str | bool | None:
        if self.no_person and self.person is not None:
            raise TabtwinError("Give --person or --no-person, not both.")
        return False if self.no_person else self.person


@dataclass(frozen=True)
class SurveyOptions:
    weight: Annotated[
        str | None, option(SURVEY, help="The weight; one for each table, joined by commas.", metavar="COL")
    ] = None
    strata: Annotated[
        str | None, option(SURVEY, help="The strata; or several columns, joined by commas.", metavar="COL")
    ] = None
    cluster: Annotated[str | None, option(SURVEY, help="The cluster, or primary sampling unit.", metavar="COL")] = None


@dataclass(frozen=True)
class BudgetOptions:
    epsilon: Annotated[float | None, option(PRIVACY, help="The budget; smaller is more private.", metavar="E")] = None
    delta: Delta = None
    mu: Annotated[
        float | None, option(PRIVACY, help="The budget in Gaussian DP, in place of --epsilon.", metavar="M")
    ] = None
    domain_from_data: DomainFromData = False
    max_rows: MaxRows = None
    account: AccountFile = None
    certificate: Annotated[Path | None, option(PRIVACY, help=CERTIFICATE, metavar="FILE.html")] = None

    def check(self, schema: Path | None) -> None:
        if self.certificate and self.epsilon is None and self.mu is None:
            raise TabtwinError("--certificate needs a privacy budget. Give --epsilon or --mu.")
        if self.epsilon or self.mu:
            check_domain(schema, domain_from_data=self.domain_from_data)


@dataclass(frozen=True)
class Fitting:
    method: Annotated[str | None, option(FIT, help=METHOD, metavar="NAME")] = None
    schema: SchemaFile = None
    seed: Seed = None
    target: Target = None
    text: Text = None
    effort: Annotated[str | None, option(FIT, help="For chain: fast, normal (default) or best.", metavar="LEVEL")] = (
        None
    )
    settings: Annotated[
        list[str] | None, option(FIT, "--set", help="A method's setting. May be repeated.", metavar="KEY=VALUE")
    ] = None

    start_from: Annotated[
        Path | None, option(PRIVACY, help="A public table of like data to start from, at no cost.", metavar="FILE")
    ] = None

    def plan(
        self,
        data: str,
        people: PersonOptions,
        survey: SurveyOptions,
        spending: BudgetOptions,
        progress: "Progress",
        public: list[str] | None,
    ) -> "FitPlan":
        from tabtwin.dp.account import Account
        from tabtwin.dp.budget import Budget, check_cap
        from tabtwin.jobs.fit import public_start, with_effort
        from tabtwin.model.plan import FitPlan, settled_seed
        from tabtwin.schema.design import with_design
        from tabtwin.schema.toml_file import declared_schema

        settings = dict(map(_setting, self.settings or ()))
        spending.check(self.schema)
        budget = Budget.requested(spending.epsilon, spending.delta, spending.mu)
        check_cap(spending.max_rows, budget)
        schema = declared_schema(
            self.schema, people.declared(), people.order, listed(public), spending.max_rows, self.text or ()
        )
        return FitPlan(
            method=self.method,
            settings=with_effort(settings, self.effort),
            budget=budget,
            account=Account.at(spending.account),
            domain_from_data=spending.domain_from_data,
            schema=with_design(schema, survey.weight, survey.strata, survey.cluster),
            start_from=public_start(self.start_from, data),
            target=self.target,
            seed=settled_seed(self.seed),
            progress=progress,
        )


@dataclass(frozen=True)
class Sampling:
    rows: Annotated[
        int | None, option(SAMPLE, help="How many rows; by default as many as the real table.", metavar="N")
    ] = None
    people: Annotated[int | None, option(SAMPLE, help="How many people, in place of --rows.", metavar="N")] = None
    where: Annotated[list[str] | None, option(SAMPLE, help=WHERE, metavar="CONDITION")] = None
    balance: Annotated[str | None, option(SAMPLE, help="Give this column's classes equal shares.", metavar="COL")] = (
        None
    )

    dev_password: Annotated[str | None, option(SAMPLE, help=DEV_PASSWORD, metavar="TEXT")] = None

    def options(self, *, population: bool = False) -> "SampleOptions":
        from tabtwin.jobs.samples import SampleOptions

        return SampleOptions(
            rows=self.rows,
            people=self.people,
            where_texts=self.where or (),
            balance=self.balance,
            population=population,
            password=self.dev_password,
        )


def _setting(text: str) -> tuple[str, str]:
    key, sign, value = text.partition("=")
    if not sign:
        raise TabtwinError(f"--set takes KEY=VALUE, not {key!r}.")
    return key.strip(), value


def check_domain(schema: Path | None, *, domain_from_data: bool) -> None:
    if not (schema or domain_from_data):
        raise TabtwinError(
            "A privacy budget needs the columns' public domain. Give --schema (`tabtwin schema` drafts one), "
            "or --domain-from-data to read it from the rows, outside the guarantee."
        )


def listed(texts: str | list[str] | None) -> list[str]:
    """Items that are repeated, or joined by commas."""
    joined = texts if isinstance(texts, str) else ",".join(texts or ())
    return [item.strip() for item in joined.split(",") if item.strip()]


def budgets(name: str, texts: list[str] | None) -> list[float]:
    try:
        return [float(item) for item in listed(texts)]
    except ValueError:
        raise TabtwinError(f"--{name} takes numbers, such as 0.1,1,10.") from None


def purpose_for(given: str | None, twin: str) -> Any:
    from tabtwin.tables.address import address_of

    return given or ("testing" if address_of(twin) or twin.lower().endswith(".sql") else "analysis")
