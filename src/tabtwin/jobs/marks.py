"""The fingerprints by which a job, and later its model, know the files that they must never write."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path

from tabtwin.fingerprints import of_content, of_file
from tabtwin.io.reading_sets import table_files
from tabtwin.schema.spec import Schema
from tabtwin.tables.address import address_of


def input_marks(*inputs: object) -> frozenset[str]:
    """The marks of a running job's files and folders, with the tables in those. Frames and servers have none."""
    places = [path for data in inputs for _, path in _places(data, with_tables=True)]
    return frozenset(mark for place in places for path in (place, *_parts(place)) for mark in of_file(path))


def marks_to_keep(data: object, schema: Schema, *, are_several: bool, is_private: bool) -> list[str]:
    """The marks that go into a model, by which it knows its source after a move to another disk too.

    Under a budget there is none of the content, and none of a Parquet folder's parts, whose names come from the rows.
    """
    marks = set[str]()
    for name, place in _places(data, with_tables=are_several):
        # A public table's twin has the same bytes, and a copy of a database is a fair target.
        is_copied = (name in schema.tables and schema.tables[name].public) or address_of(place)
        is_table = bool(name) or not are_several
        for path in (place, *_parts(place)) if is_table and not is_private else (place,):
            marks.update(of_file(path))
            if not (is_private or is_copied) and path.is_file() and os.access(path, os.R_OK):
                marks.update(of_content(path))
    return sorted(marks)


def _places(data: object, *, with_tables: bool) -> Iterator[tuple[str, Path]]:
    """The paths among the data, each with its table's name if it has one."""
    for name, one in data.items() if isinstance(data, Mapping) else [("", data)]:
        if isinstance(one, str | os.PathLike) and os.path.exists(one):  # noqa: PTH110 (a name may be too long)
            yield str(name), Path(one)
            if with_tables and not name and Path(one).is_dir() and os.access(one, os.R_OK):
                yield from table_files(Path(one)).items()


def _parts(place: Path) -> list[Path]:
    return list(place.rglob("*.parquet")) if place.is_dir() else []
