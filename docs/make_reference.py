"""Write docs/python.md from the public docstrings: python docs/make_reference.py"""

import inspect
import re
import textwrap
from pathlib import Path

import tabtwin

PAGE = Path(__file__).with_name("python.md")
ORDER = [
    *("fit", "load", "Model", "audit", "Audit", "compare", "Comparison", "regress", "Regression"),
    *("combine", "Combined", "estimate", "account", "Balance"),
    *("read", "write", "draft_schema", "ReadOptions"),
    *("example_table", "example_histories", "example_tables", "example_survey"),
    *("mixed_matrix", "cramers_v", "cmcd", "rmsr", "SeededNoise", "TabtwinError", "TabtwinWarning"),
]
INTRODUCTION = """\
# Python reference

Everything that `import tabtwin` gives. The examples run in the tests; those of a method use the names from its class's.
`docs/make_reference.py` writes this page from the docstrings, and `tabtwin.public_types` has the arguments' types.
"""


def members(kind):
    """The public methods and properties."""
    if kind in (tabtwin.ReadOptions, tabtwin.SeededNoise, tabtwin.TabtwinWarning):
        return {}  # only tabtwin calls their methods
    found = {name: member for base in reversed(kind.__mro__) for name, member in vars(base).items()}
    return {
        name: member
        for name, member in found.items()
        if not name.startswith("_") and (inspect.isfunction(member) or isinstance(member, property))
    }


def call(name, function):
    parameters = [
        parameter.replace(annotation=parameter.empty)
        for parameter in inspect.signature(function).parameters.values()
        if parameter.name != "self"
    ]
    text = re.sub(r"<function (\w+) at \w+>", r"\1", f"{name}{inspect.Signature(parameters)}")
    return "```text\n" + textwrap.fill(text, 110, subsequent_indent="    ") + "\n```"


def blocks(documented):
    text, *sections = re.split(r"\n\n(Args|Returns|Example):\n", inspect.getdoc(documented))
    yield text
    for title, body in zip(sections[::2], map(textwrap.dedent, sections[1::2]), strict=True):
        if title == "Args":
            yield re.sub(r"(?m)^(\w+): ", r"- `\1`: ", body).replace("\n    ", "\n  ")
        elif title == "Returns":
            yield f"Returns: {body}"
        else:
            yield f"```pycon\n{body}\n```"


def reference():
    parts = [INTRODUCTION.strip()]
    for name in ORDER:
        public = getattr(tabtwin, name)
        parts.append(f"## {name}")
        if "Args:" in public.__doc__:
            parts.append(call(name, public))
        parts += blocks(public)
        own = members(public) if inspect.isclass(public) else {}
        described = {key: one.__doc__ for key, one in own.items() if isinstance(one, property) and one.__doc__}
        if described:
            parts.append("\n".join(f"- `{key}`: {text}" for key, text in described.items()))
        for key, method in own.items():
            if inspect.isfunction(method):
                parts += [f"### {name}.{key}", call(key, method), *blocks(method)]
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8")
