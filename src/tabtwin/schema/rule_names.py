"""How the text of a rule names a column."""

import re

BARE_NAME = r"[^\W\d]\w*"
KEYWORDS = ("is", "empty", "filled", "when", "exactly", "in", "or")


def in_rule(name: str) -> str:
    is_bare = re.fullmatch(BARE_NAME, name) and name not in KEYWORDS
    return name if is_bare else "`" + name.replace("`", "``") + "`"
