"""The `tabtwin` command."""

from collections.abc import Callable
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperGroup

from tabtwin import __version__
from tabtwin.cli import demo, evidence, twins
from tabtwin.cli.groups import flattened
from tabtwin.errors import without_passwords


def _without_types(parameters: list[Any]) -> list[Any]:
    """Typer's help would put `<bool>` beside a flag, and `<str>` beside an argument."""
    for parameter in parameters:
        if getattr(parameter, "is_flag", True):
            vars(parameter)["display_type_rich"] = lambda ctx: None
    return parameters


class _Command(TyperCommand):
    def get_params(self, ctx: Any) -> list[Any]:
        return _without_types(super().get_params(ctx))


class _Group(TyperGroup):
    def get_params(self, ctx: Any) -> list[Any]:
        return _without_types(super().get_params(ctx))

    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        except Exception as error:  # a usage error repeats the stray argument, which may be an address
            if isinstance(message := getattr(error, "message", None), str):
                vars(error)["message"] = without_passwords(message)
            raise


app = typer.Typer(cls=_Group, add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)
app.info.context_settings = {"help_option_names": ["-h", "--help"]}
COMMANDS: tuple[Callable[..., None], ...] = (
    demo.demo,
    twins.synth,
    twins.schema,
    twins.fit,
    twins.sample,
    twins.inspect,
    evidence.audit,
    evidence.compare,
    evidence.regress,
    evidence.account,
)
for function in COMMANDS:
    app.command(cls=_Command)(flattened(function))


def _print_version(asked: bool) -> None:
    if asked:
        print(f"tabtwin {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Show the version.")] = False,
) -> None:
    """Make a synthetic twin of tables that you may not share, and get the evidence to decide on it."""


def main() -> None:
    app(prog_name="tabtwin")
