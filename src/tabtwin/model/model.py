"""The model that users hold."""

import secrets
import warnings
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import polars as pl

from tabtwin.errors import whole_number
from tabtwin.files import PathLike
from tabtwin.model import description, storage
from tabtwin.model.blueprint import Blueprint
from tabtwin.model.completion import complete_rows
from tabtwin.model.partitions import write_partitions
from tabtwin.model.requests import make_request
from tabtwin.model.reworking import disguised, topped_up
from tabtwin.model.sampling import Sample
from tabtwin.tables.frames import to_frame, to_polars
from tabtwin.tables.reading import as_table
from tabtwin.tables.writing import write_table

Where = Mapping[Any, object] | None


def settled_seed(seed: int | None) -> int:
    return secrets.randbits(64) if seed is None else whole_number("The seed", seed)


class Model:
    """A fitted generator. Get one from `tabtwin.fit` or `tabtwin.load`."""

    def __init__(self, blueprint: Blueprint) -> None:
        self.blueprint = blueprint

    @property
    def method(self) -> str:
        return self.blueprint.method

    @property
    def rules(self) -> list[str]:
        """The rules that every sampled row keeps."""
        return [rule.text for rule in self.blueprint.rules.all]

    def _sample(self, rows: int | None, seed: int | None, where: Where = None, balance: object = None) -> Sample:
        return Sample.checked(self.blueprint, rows, settled_seed(seed), make_request(self.blueprint, where, balance))

    def sample(
        self, rows: int | None = None, *, seed: int | None = None, where: Any = None, balance: object = None
    ) -> Any:
        """Draw rows, as the frame type and dtypes that the model was fitted on.

        `where` maps a column to a value, a `(low, high)` range, `None` for missing, or a list of those; a frame in
        its place is completed, as by `complete`. `balance` names a column whose classes get equal shares.
        """
        if hasattr(where, "columns") and balance is None and rows in (None, len(where)):
            return self.complete(where, seed=seed)
        return to_frame(pl.concat(self._sample(rows, seed, where, balance).frames()), self.blueprint.layout)

    def batches(
        self,
        rows: int | None = None,
        *,
        size: int = 100_000,
        seed: int | None = None,
        where: Where = None,
        balance: object = None,
    ) -> Iterator[Any]:
        """The rows of `sample`, in frames of `size` rows. Identifiers are unique across them all."""
        frames = self._sample(rows, seed, where, balance).frames()
        return (to_frame(frame, self.blueprint.layout) for frame in _resized(frames, whole_number("size", size, 1)))

    def write(
        self,
        path: PathLike,
        rows: int | None = None,
        *,
        seed: int | None = None,
        where: Where = None,
        balance: object = None,
        client: object = None,
    ) -> None:
        """Stream the rows of `sample` to a file, spelled as the real table was.

        With a Dask `client`, or a scheduler's address, the workers write the same rows to a folder of Parquet files.
        """
        sample = self._sample(rows, seed, where, balance)
        if client is None:
            write_table(path, sample.frames(), self.blueprint.layout)
        else:
            write_partitions(sample, Path(path), client)

    def complete(self, known: object, *, seed: int | None = None) -> Any:
        """One row for each row of `known`, a frame of some of the columns, with the others drawn to suit."""
        return to_frame(complete_rows(self.blueprint, as_table(known), settled_seed(seed)), self.blueprint.layout)

    def top_up(self, data: object, column: object, *, seed: int | None = None) -> Any:
        """The rows of `data`, then enough synthetic ones to make each class of `column` as large as the largest."""
        return to_frame(topped_up(self.blueprint, as_table(data), column, settled_seed(seed)), self.blueprint.layout)

    def disguise(self, data: object, *, seed: int | None = None) -> Any:
        """ADS-GAN as published: each row of `data` changed by the generator. The result stays close to those rows."""
        return to_frame(disguised(self.blueprint, as_table(data), settled_seed(seed)), self.blueprint.layout)

    def save(self, path: PathLike) -> None:
        storage.save_blueprint(self.blueprint, path)

    def inspect(self) -> str:
        """The method, columns, rules and privacy ledger, and what a saved file holds."""
        return description.describe(self.blueprint)

    def to_dict(self) -> dict[str, Any]:
        """What `inspect` says, as plain data."""
        return description.summarise(self.blueprint)

    def __repr__(self) -> str:
        return f"<tabtwin.Model {self.method}: {len(self.blueprint.columns)} columns, {len(self.rules)} rules>"


def _resized(frames: Iterator[pl.DataFrame], size: int) -> Iterator[pl.DataFrame]:
    waiting = next(frames)
    while True:
        while waiting.height >= size:
            yield waiting.head(size)
            waiting = waiting.slice(size)
        if (more := next(frames, None)) is None:
            break
        waiting = pl.concat([waiting, more])
    if waiting.height:
        yield waiting


def load(path: PathLike) -> Model:
    """Open a saved model. The file holds only data, and no code in it is run."""
    model = Model(storage.load_blueprint(path))
    try:  # a trial draw shows whether the parts fit together
        with warnings.catch_warnings(action="ignore"):
            layout = model.blueprint.layout
            trial = next(model._sample(8, 0).frames())
            to_polars(trial, layout)
            [column.spell(trial[column.name]) for column in layout.columns]
            model.inspect()
    except storage.DAMAGE as error:
        raise storage.damaged(path) from error
    return model
