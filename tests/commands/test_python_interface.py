"""The public functions' types, docstrings and messages."""

import ast
import doctest
import inspect
import re
import runpy
import typing

import pytest
from support import ROOT, run, saved

import tabtwin
from tabtwin import arguments

REFERENCE = runpy.run_path(ROOT / "docs" / "make_reference.py")


def functions_of(name):
    public = getattr(tabtwin, name)
    if inspect.isclass(public):
        return [member for member in REFERENCE["members"](public).values() if inspect.isfunction(member)]
    return [public]


def test_the_reference_is_whole_and_current():
    assert sorted(REFERENCE["ORDER"]) == sorted(tabtwin.__all__)
    assert REFERENCE["PAGE"].read_text(encoding="utf-8") == REFERENCE["reference"](), "run docs/make_reference.py"


@pytest.mark.parametrize("name", [name for name in tabtwin.__all__ if functions_of(name)])
def test_every_argument_and_result_has_a_real_type_and_a_description(name):
    for function in functions_of(name):
        text = inspect.getdoc(function)
        hints = typing.get_type_hints(function)
        assert not {object, typing.Any} & set(hints.values())
        assert ("Returns:" in text) == (hints.pop("return") is not type(None))
        assert re.findall(r"(?m)^    (\w+): ", text.split("Returns:")[0]) == list(hints)
        assert ">>>" in text


@pytest.mark.parametrize("name", [name for name in tabtwin.__all__ if not name.startswith("Tabtwin")])
@pytest.mark.usefixtures("quick_chain")
def test_the_examples_run(name):
    documented = dict.fromkeys([getattr(tabtwin, name), *functions_of(name)])
    text = "\n\n".join(map(inspect.getdoc, documented))
    examples = doctest.DocTestParser().get_doctest(text, {"tabtwin": tabtwin}, name, None, 0)
    failed, attempted = doctest.DocTestRunner().run(examples)
    assert (failed, attempted > 0) == (0, True)


def test_the_examples_of_naming_arguments_run():
    assert doctest.testmod(arguments) == (0, 2)


def test_one_fault_names_the_argument_in_python_and_the_flag_on_the_command_line():
    saved("t.csv", "a,b\n1,2\n")
    with pytest.raises(
        tabtwin.TabtwinError, match=r"^`domain_from_data` needs a privacy budget. Give `epsilon` or `mu`"
    ):
        tabtwin.fit("t.csv", domain_from_data=True)
    said = run("fit", "t.csv", "-o", "m", "--domain-from-data").stderr
    assert "--domain-from-data needs a privacy budget. Give --epsilon or --mu" in said


def test_no_error_or_warning_outside_the_command_line_spells_a_flag():
    source = ROOT / "src" / "tabtwin"
    messages = [
        ast.unparse(node)
        for path in source.rglob("*.py")
        if path.parent != source / "cli"
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8")))
        if isinstance(node, ast.Call) and ast.unparse(node.func) in ("TabtwinError", "warn")
    ]
    assert len(messages) > 100
    assert [text for text in messages if re.search(r"--[a-z]", text)] == []
