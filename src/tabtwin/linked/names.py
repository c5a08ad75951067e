"""The names of what a row's models are given, and of what they draw, besides the table's own columns."""

from tabtwin.rules.kinds import derived

ROWS_LEFT = derived("rows_left")  # with this one
POSITION = derived("position")
GAP = derived("gap")
CLOCK = derived("clock")
WAIT = derived("wait")
ROOM = derived("room")
PACE = derived("pace")
SLACK = derived("slack")  # the room beyond the shortest gaps
ELAPSED = derived("elapsed")
PHASE = derived("phase")
WHO = derived("who")  # the owner's number in its `Past`
NOW = derived("now")  # the time of the row before, or a first row's own
EVENT = derived("event")  # the number of the row's label
PLAN = derived("plan")  # a bit for each of the commonest classes of events that the owner will ever have
IS_TIED = derived("is_tied")  # whether it has the time of the row before
TIMES_HAD = derived("times_had")  # of the row's label, before this row
SINCE_HAD = derived("since_had")


def drawn(name: str) -> str:
    """The variable that stands for a column."""
    return derived("drawn", name)


def fresh(name: str) -> str:
    """A column's value in the rows where it owes nothing to its anchor."""
    return derived("fresh", name)


def latest(name: str) -> str:
    """The last value that was filled."""
    return derived("latest", name)


def earlier(name: str) -> str:
    """The value before the last change."""
    return derived("earlier", name)


def last_step(name: str) -> str:
    """How much it changed the last time that it was filled."""
    return derived("last_step", name)


def first(name: str) -> str:
    return derived("first", name)


def typical(name: str) -> str:
    """The mean score among all people's rows with this row's label."""
    return derived("typical", name)


def goal(name: str) -> str:
    """In a window of a long series, the value in the first row of the next."""
    return derived("goal", name)


def planned(name: str, code: int | None = None) -> str:
    """The level that an owner's values are to have under one class of labels, or under that of the row."""
    return derived("planned" if code is None else f"planned_{code}", name)


def towards(name: str) -> str:
    """The step that, taken in each of the rows left, would reach the goal."""
    return derived("towards", latest(name))
