"""A sample's batches, with every constraint obeyed. A row past mending is left out, with all that point at it."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from tabtwin.errors import listing, warn
from tabtwin.tables.constraints.definitions import ForeignKey, TableDefinition
from tabtwin.tables.constraints.mending import MENDING_STREAM, Mender
from tabtwin.tables.names import inner_name
from tabtwin.tables.table import Layout

Batch = dict[str, pl.DataFrame]


def obeying(
    frames: Iterable[pl.DataFrame], layout: Layout, definition: TableDefinition, fixed: Collection[str]
) -> Iterator[pl.DataFrame]:
    name = definition.name
    links = [link for link in definition.links if link.to == name]
    batches = ({name: _with_own_links(frame, definition, links)} for frame in frames)
    mender = Mender(layout, definition, [*fixed, *(inner_name(at) for link in links for at in link.at)])
    return (batch[name] for batch in _mended(batches, {name: mender}, {name: links}))


def _with_own_links(frame: pl.DataFrame, definition: TableDefinition, links: Sequence[ForeignKey]) -> pl.DataFrame:
    """A lone table's links to itself are modelled as plain values. Each is pointed at an earlier row."""
    places = np.arange(frame.height)
    earlier = (np.random.default_rng(MENDING_STREAM).random(frame.height) * places).astype(np.int64)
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
) -> Iterator[Batch]:
    """Only the tables that have a definition are mended."""
    pointed_at: dict[str, set[str]] = {name: set() for name in layouts}
    for link in (link for own in links.values() for link in own):
        pointed_at[link.to] |= set(map(inner_name, link.at))
    menders = {
        name: Mender(layouts[name], replace(one, links=list(links[name])), pointed_at[name])
        for name, one in definitions.items()
    }
    return _mended(batches, menders, links)


def _mended(
    batches: Iterable[Batch], menders: Mapping[str, Mender], links: Mapping[str, Sequence[ForeignKey]]
) -> Iterator[Batch]:
    gone: Batch = {}
    for batch in batches:
        batch = dict(batch)
        for name in menders.keys() & batch.keys():
            frame, is_failing = menders[name].mended(batch[name])
            batch[name] = frame
            if is_failing.any():
                _leave_out(batch, gone, name, pl.Series(is_failing))
        while gone and _left_out_dependants(batch, gone, links):
            pass
        yield batch
    for name, rows in gone.items():
        broken = listing(menders[name].broken, 3) if name in menders else ""
        why = f"could not be made to keep: {broken}" if broken else "pointed at rows that were left out"
        warn(f"{rows.height:,} row(s) of {name!r} were left out of the twin, since they {why}.")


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
