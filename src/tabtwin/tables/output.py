"""Where a table or several are written: a file, a folder or a database."""

import os
from dataclasses import dataclass, field
from pathlib import Path

from tabtwin.arguments import argument
from tabtwin.errors import TabtwinError
from tabtwin.manifests import files_in, written_files
from tabtwin.paths import PathLike
from tabtwin.tables.address import Address, address_of


@dataclass(frozen=True, kw_only=True)
class Output:
    name: str  # for a server, a name in the current folder that its report can stand beside
    address: Address | None = field(default=None, repr=False)
    table: str | None = None  # the name of a lone table in a database
    default_table: str | None = None
    replace: bool = False  # a database's rows, or a folder's files, may be replaced whoever wrote them
    synthetic: bool = True  # False for a copy of given rows
    ruled_out: frozenset[str] = frozenset()  # fingerprints that, by the running source's account, only a copy has
    holds_more: bool = False  # it is a database that was there before, and so may hold what this run did not write

    @classmethod
    def of(cls, location: "PathLike | Output", *, table: str | None = None, replace: bool = False) -> "Output":
        if isinstance(location, Output):
            return location
        address = address_of(location)
        if table is not None and address is None:
            raise TabtwinError(f"{argument('table')} names a table in a database, and the output is none.")
        name = address.title if address and address.path is None else os.fspath(location)
        holds_more = bool(address and (address.path is None or address.path.exists()))
        return cls(name=name, address=address, table=table, replace=replace, holds_more=holds_more)

    @property
    def path(self) -> Path:
        return Path(self.name)

    @property
    def is_dump(self) -> bool:
        return self.address is None and self.path.suffix.lower() == ".sql"

    @property
    def file(self) -> Path | None:
        return self.address.path if self.address else self.path

    @property
    def is_all_ours(self) -> bool:
        """Once it is published, whether it holds nothing but this run's work."""
        return self.own_file is not None and set(files_in(self.own_file)) <= set(written_files(self.own_file))

    @property
    def own_file(self) -> Path | None:
        """The file or the folder, unless it is a database that may hold more than this run's work."""
        return None if self.holds_more else self.file

    def __str__(self) -> str:
        return str(self.address or self.name)
