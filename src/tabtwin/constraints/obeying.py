"""A sample's batches, with every constraint obeyed. A row past repairing is left out, with all that point at it."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from tabtwin.constraints.keys import Invented, KeyExchange, key_exchanges
from tabtwin.constraints.repairing import REPAIRING_STREAM, Repairer
from tabtwin.errors import listing
from tabtwin.losses import lose
from tabtwin.tables.definitions import ForeignKey, TableDefinition
from tabtwin.tables.names import inner_name
from tabtwin.tables.table import Layout

Batch = dict[str, pl.DataFrame]


def obeying(
    frames: Iterable[pl.DataFrame],
    layout: Layout,
    definition: TableDefinition,
    fixed: Collection[str],
    invented: Invented,
) -> Iterator[pl.DataFrame]:
    name = definition.name
    links = [link for link in definition.foreign_keys if link.to == name]
    batches = ({name: _with_own_links(frame, definition, links)} for frame in frames)
    links = [link for link in links if set(map(inner_name, [*link.columns, *link.at])) <= set(layout.whole_names())]
    fixed = [*fixed, *(inner_name(at) for link in links for at in link.at)]
    exchanges = key_exchanges({name: _keys_among(invented, definition, fixed)}, {name: definition}, {name: links})
    repaired = _repaired(batches, exchanges, {name: Repairer(layout, definition, fixed)}, {name: links})
    return (batch[name] for batch in repaired)


def _keys_among(invented: Invented, definition: TableDefinition, fixed: Collection[str]) -> Invented:
    """Any other invented column is a text that nothing points at, and is repaired as any text is."""
    texts = {inner_name(column.name) for column in definition.columns if column.type.family == "text"}
    return {name: real for name, real in invented.items() if name in fixed or name not in texts}


def _with_own_links(frame: pl.DataFrame, definition: TableDefinition, links: Sequence[ForeignKey]) -> pl.DataFrame:
    """A lone table's links to itself are modelled as plain values. Each is pointed at an earlier row."""
    places = np.arange(frame.height)
    earlier = (np.random.default_rng(REPAIRING_STREAM).random(frame.height) * places).astype(np.int64)
    for link in links:
        for name, at in zip(map(inner_name, link.columns), map(inner_name, link.at), strict=True):
            column = definition.column(name)
            if column and name != at and name in frame and at in frame:
                keys = frame[at].gather(earlier).cast(frame[name].dtype, strict=False)
                is_empty = frame[name].is_null() | pl.Series((places == 0) & column.nullable)
                frame = frame.with_columns(keys.set(is_empty, None).alias(name))
    return frame


def obeying_together(
    batches: Iterable[Batch],
    layouts: Mapping[str, Layout],
    definitions: Mapping[str, TableDefinition],
    links: Mapping[str, Sequence[ForeignKey]],
    invented: Mapping[str, Invented],
    fixed: Mapping[str, Collection[str]],
) -> Iterator[Batch]:
    """Only the tables that have a definition are repaired."""
    pointed_at = {name: set(fixed.get(name, ())) for name in layouts}
    for link in (link for own in links.values() for link in own):
        pointed_at[link.to] |= set(map(inner_name, link.at))
    repairers = {
        name: Repairer(layouts[name], replace(one, foreign_keys=list(links[name])), pointed_at[name])
        for name, one in definitions.items()
    }
    keys = {name: _keys_among(invented[name], one, pointed_at[name]) for name, one in definitions.items()}
    return _repaired(batches, key_exchanges(keys, definitions, links), repairers, links)


def _repaired(
    batches: Iterable[Batch],
    exchanges: Sequence[KeyExchange],
    repairers: Mapping[str, Repairer],
    links: Mapping[str, Sequence[ForeignKey]],
) -> Iterator[Batch]:
    gone: Batch = {}
    for batch in batches:
        batch = dict(batch)
        for exchange in exchanges:
            batch = exchange.exchanged(batch)
        for name in repairers.keys() & batch.keys():
            frame, is_failing = repairers[name].repaired(batch[name])
            batch[name] = frame
            if is_failing.any():
                _leave_out(batch, gone, name, pl.Series(is_failing))
        while gone and _left_out_dependants(batch, gone, links):
            pass
        yield batch
    for exchange in exchanges:
        exchange.note()
    for name, rows in gone.items():
        broken = listing(repairers[name].broken, 3) if name in repairers else ""
        why = f"could not be made to keep: {broken}" if broken else "pointed at rows that were left out"
        lose("rows", f"{rows.height:,} row(s) of {name!r} were left out of the twin, since they {why}.", table=name)


def _leave_out(batch: Batch, gone: Batch, name: str, chosen: pl.Series) -> None:
    gone[name] = pl.concat([gone.get(name, batch[name].clear()), batch[name].filter(chosen)], how="vertical_relaxed")
    batch[name] = batch[name].filter(~chosen)


def _left_out_dependants(batch: Batch, gone: Batch, links: Mapping[str, Sequence[ForeignKey]]) -> bool:
    before = sum(frame.height for frame in gone.values())
    for name in batch:
        for link in links.get(name, ()):
            if link.to in gone:
                # A row that was left out for repeating a key leaves the first row with that key in place.
                staying = _keys(batch.get(link.to, gone[link.to].clear()), link.at).implode()
                own = _keys(batch[name], link.columns)
                is_orphan = (own.is_in(_keys(gone[link.to], link.at).implode()) & ~own.is_in(staying)).fill_null(False)
                if is_orphan.any():
                    _leave_out(batch, gone, name, is_orphan)
    return sum(frame.height for frame in gone.values()) > before


def _keys(frame: pl.DataFrame, names: list[str]) -> pl.Series:
    return frame.select(pl.concat_str(map(inner_name, names), separator="\0")).to_series()
