"""Column names that Polars would take for patterns, such as * or ^a$, get a trailing space while inside tabtwin."""


def _is_pattern(name: str) -> bool:
    return name == "*" or (name.startswith("^") and name.endswith("$"))


def inner_name(name: str) -> str:
    return f"{name} " if _is_pattern(name) else name


def outer_name(name: str) -> str:
    return name[:-1] if name.endswith(" ") and _is_pattern(name[:-1]) else name
