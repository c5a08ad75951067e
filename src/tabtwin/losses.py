"""The one record of what the real data holds and its twin does not. A loss is a warning that also says where."""

import contextlib
import dataclasses
import warnings
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from tabtwin.errors import TabtwinWarning, listing

Kind = Literal["rows", "links", "columns", "values", "rules", "labels", "definitions"]
KINDS: tuple[Kind, ...] = ("rows", "links", "columns", "values", "rules", "labels", "definitions")  # gravest first
LONE_TABLE = "data"
MOST_IN_FULL = 8


@dataclass(frozen=True, kw_only=True)
class Loss:
    kind: Kind
    table: str = LONE_TABLE
    columns: tuple[str, ...] = ()
    text: str

    def to_dict(self) -> dict[str, Any]:
        return dataclasses.asdict(self) | {"columns": list(self.columns)}


class LossWarning(TabtwinWarning):
    def __init__(self, loss: Loss) -> None:
        super().__init__(loss)
        self.loss = loss

    def __str__(self) -> str:
        return self.loss.text

    def about(self, table: str) -> "LossWarning":
        return LossWarning(dataclasses.replace(self.loss, table=table, text=str(super().about(table))))


def lose(kind: Kind, text: str, *, table: str = LONE_TABLE, columns: Iterable[str] = ()) -> None:
    warnings.warn(LossWarning(Loss(kind=kind, table=table, columns=tuple(columns), text=text)), stacklevel=3)


@contextlib.contextmanager
def collected(losses: list[Loss]) -> Iterator[None]:
    """Add the losses inside to a list, each once, in place of warning of them."""
    show = warnings.showwarning

    def collect(message: Warning | str, *rest: Any) -> None:
        if not isinstance(message, LossWarning):
            show(message, *rest)
        elif message.loss not in losses:
            losses.append(message.loss)

    with warnings.catch_warnings(action="always", category=LossWarning):
        warnings.showwarning = collect  # type: ignore[assignment]
        yield


def in_order(losses: Iterable[Loss]) -> list[Loss]:
    return sorted(losses, key=lambda loss: KINDS.index(loss.kind))


def in_brief(losses: Sequence[Loss]) -> list[str]:
    """Each one's text or, if there are many, the first of each kind with the tables of the others."""
    if len(losses) <= MOST_IN_FULL:
        return [loss.text for loss in in_order(losses)]
    lines = []
    for kind in KINDS:
        own = [loss for loss in losses if loss.kind == kind]
        places = listing(dict.fromkeys(loss.table for loss in own[1:]), 3)
        more = f" The report has {len(own) - 1} more on {kind}" + f", in {places}" * (places != LONE_TABLE) + "."
        lines += [loss.text + more * (len(own) > 1) for loss in own[:1]]
    return lines
