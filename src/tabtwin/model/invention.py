"""Giving each identifier and text a maker of fresh values that avoids every real one."""

import functools
import operator
from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from tabtwin.arrays import Rng
from tabtwin.columns.column import Column, PresenceCodec
from tabtwin.columns.invented import Maker, clashes_with, fit_identifier, fit_text, without_clashes
from tabtwin.columns.serials import Clashes
from tabtwin.model.whole_table import WholeTable
from tabtwin.schema.spec import INVENTED
from tabtwin.tables.retyping import parsed_like
from tabtwin.tables.table import Table


def with_makers(columns: dict[str, Column], whole: WholeTable, rng: Rng) -> dict[str, Column]:
    table = whole.table
    schema = whole.schema
    unseen = (table.total_rows or 0) - table.frame.height if whole.parts else 0
    makers: dict[str, Maker] = {}
    for name in schema.named(*INVENTED):
        real = table.frame[name]
        if columns[name].kind == "text" and real.dtype == pl.String:
            makers[name] = fit_text(name, real)
        else:
            makers[name] = fit_identifier(real, rng, schema.columns[name].format, unseen)
    if makers and whole.parts:
        types = table.with_rows(table.frame[list(makers)].clear())
        found = whole.parts.map(functools.partial(_clashes_in, makers, types, whole.na))
        clashes = functools.reduce(lambda first, second: list(map(operator.or_, first, second)), found)
        makers = {name: without_clashes(makers[name], own) for name, own in zip(makers, clashes, strict=True)}
    return columns | {name: replace(columns[name], codec=PresenceCodec(maker)) for name, maker in makers.items()}


def _clashes_in(makers: dict[str, Maker], types: Table, na: Sequence[str], part: Table) -> list[Clashes]:
    frame = parsed_like(part, types, na)
    return [clashes_with(maker, frame[name]) for name, maker in makers.items()]
