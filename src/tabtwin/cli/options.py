"""The arguments that several commands share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from tabtwin.errors import TabtwinError

if TYPE_CHECKING:
    from tabtwin.tables.table import ReadOptions


def option(panel: str | None, *names: str, help: str, metavar: str | None = None) -> Any:
    return typer.Option(*names, help=help, metavar=metavar, rich_help_panel=panel, show_default=False)


READ = "Reading"
FIT = "Fitting"
SAMPLE = "Sampling"
AUDIT = "Audit"
PRIVACY = "Privacy budget"
Data = Annotated[Path, typer.Argument(help="A CSV, Parquet, Excel, SAS, SPSS or Stata file.", metavar="DATA")]
ModelFile = Annotated[Path, typer.Argument(help="A file from `tabtwin fit`.", metavar="MODEL")]
Out = Annotated[Path, option(None, "--output", "-o", help="The twin; its extension gives the format.", metavar="OUT")]

Sep = Annotated[str | None, option(READ, help="The separator: one character, or the word tab.", metavar="CHAR")]
Encoding = Annotated[str, option(READ, help="The text encoding, if not UTF-8.", metavar="NAME")]
Sheet = Annotated[str | None, option(READ, help="A workbook's sheet, by name or number.", metavar="NAME")]
Header = Annotated[bool | None, option(READ, "--header/--no-header", help="Whether the first row names the columns.")]
Na = Annotated[list[str] | None, option(READ, help="A value that means missing. May be repeated.", metavar="VALUE")]
Decimal = Annotated[str | None, option(READ, help="The decimal mark: a point or a comma.", metavar="CHAR")]

METHODS = (
    "chain (default), copula, gaussian, independent, kmsi, si, adsgan; with a budget, marginals (default), binagg."
)
Method = Annotated[str | None, option(FIT, help=METHODS, metavar="NAME")]
SchemaFile = Annotated[Path | None, option(FIT, help="A TOML file, as from `tabtwin schema`.", metavar="FILE")]
PERSON = "The column that names the person, or several joined by commas. By default it is sought in the rows."
Person = Annotated[str | None, option(FIT, help=PERSON, metavar="COL")]
NoPerson = Annotated[bool, option(FIT, "--no-person", help="Each row is a person, whatever the rows suggest.")]
Seed = Annotated[int | None, option(FIT, help="The same seed gives the same result, privacy noise aside.", metavar="N")]
Target = Annotated[str | None, option(FIT, help="The column that matters most to predict.", metavar="COL")]
Effort = Annotated[str | None, option(FIT, help="For chain: fast, normal (default) or best.", metavar="LEVEL")]
Settings = Annotated[
    list[str] | None, option(FIT, "--set", help="A method's setting. May be repeated.", metavar="KEY=VALUE")
]
Scheduler = Annotated[str | None, option(None, help="Work on this Dask cluster.", metavar="ADDRESS")]

Rows = Annotated[int | None, option(SAMPLE, help="How many rows; by default as many as the real table.", metavar="N")]
WHERE = "COL=VALUE, COL=LOW..HIGH, or COL= for missing. May be repeated."
Where = Annotated[list[str] | None, option(SAMPLE, help=WHERE, metavar="CONDITION")]
Balance = Annotated[str | None, option(SAMPLE, help="Give this column's classes equal shares.", metavar="COL")]

Report = Annotated[Path | None, option(AUDIT, help="Where to write the HTML report.", metavar="FILE.html")]
Json = Annotated[Path | None, option(AUDIT, "--json", help="Also write every figure as JSON.", metavar="FILE")]
Strict = Annotated[bool, option(AUDIT, "--strict", help="Exit with status 3 if a verdict is `fail`.")]
HoldoutShare = Annotated[
    float, option(AUDIT, help="The share of real rows to set aside (default 0.2).", metavar="SHARE")
]

Epsilon = Annotated[float | None, option(PRIVACY, help="The budget; smaller is more private.", metavar="E")]
Delta = Annotated[float | None, option(PRIVACY, help="The chance that the bound fails (default 1e-9).", metavar="D")]
Mu = Annotated[float | None, option(PRIVACY, help="The budget in Gaussian DP, in place of --epsilon.", metavar="M")]
FROM_DATA = "Read kinds, bounds and categories from the rows, outside the guarantee."
DomainFromData = Annotated[bool, option(PRIVACY, "--domain-from-data", help=FROM_DATA)]


def reading(given: dict[str, Any]) -> "ReadOptions":
    from tabtwin.tables.table import ReadOptions

    return ReadOptions(
        given["sep"], given["encoding"], given["sheet"], given["header"], given["na"] or (), given["decimal"]
    )


def person(given: dict[str, Any]) -> str | bool | None:
    if given["no_person"] and given["person"] is not None:
        raise TabtwinError("Give --person or --no-person, not both.")
    return False if given["no_person"] else given["person"]


def privacy(given: dict[str, Any]) -> dict[str, Any]:
    asked = {key: given[key] for key in ("epsilon", "delta", "mu", "domain_from_data", "schema")}
    if (asked["epsilon"] or asked["mu"]) and not (asked["schema"] or asked["domain_from_data"]):
        raise TabtwinError(
            "A privacy budget needs the columns' public domain. Give --schema (`tabtwin schema` drafts one), "
            "or --domain-from-data to read it from the rows, outside the guarantee."
        )
    return asked | {"person": person(given)}


def fitting(given: dict[str, Any]) -> dict[str, Any]:
    pairs = [text.partition("=") for text in given["settings"] or ()]
    if unsplit := [key for key, sign, _ in pairs if not sign]:
        raise TabtwinError(f"--set takes KEY=VALUE, not {unsplit[0]!r}.")
    plain = {key: given[key] for key in ("method", "target", "seed", "effort")}
    return {**plain, **privacy(given), "settings": {key.strip(): value for key, _, value in pairs}}


def listed(texts: str | list[str] | None) -> list[str]:
    """Items that are repeated, or joined by commas."""
    joined = texts if isinstance(texts, str) else ",".join(texts or ())
    return [item.strip() for item in joined.split(",") if item.strip()]


def budgets(name: str, texts: list[str] | None) -> list[float]:
    try:
        return [float(item) for item in listed(texts)]
    except ValueError:
        raise TabtwinError(f"--{name} takes numbers, such as 0.1,1,10.") from None
