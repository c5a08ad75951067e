"""The model that users hold."""

from collections.abc import Iterator
from typing import Any

import polars as pl

from tabtwin.claims import claimed_file
from tabtwin.errors import TabtwinError, unknown, warn, whole_number
from tabtwin.io.destination import claimed_output
from tabtwin.io.formats import as_table
from tabtwin.io.reading_sets import is_table_set, read_set
from tabtwin.jobs.samples import SampleOptions
from tabtwin.jobs.writing import write_sample
from tabtwin.linked.description import describe, summarise
from tabtwin.linked.from_real_rows import completed, disguised, extended, topped_up
from tabtwin.linked.model import FittedModel, Frames
from tabtwin.linked.sampling import Sample
from tabtwin.linked.storage import save_model
from tabtwin.model.plan import settled_seed
from tabtwin.public_types import Cluster, Data, Frame, Label, Path, Tables, Where
from tabtwin.tables.frames import concatenated, to_frame
from tabtwin.tables.output import Output
from tabtwin.tables.splitting import joined, with_given_cells
from tabtwin.tables.table import ReadOptions, Table

BATCH_ROWS = 100_000


class Model:
    """A fitted generator. Get one from `fit` or `load`.

    Rows come back as the frame type and the dtypes that went in. With no `seed`, each call gives new ones.

    Example:
        >>> real = tabtwin.example_table(300)
        >>> model = tabtwin.fit(real, "copula", seed=0)
        >>> model.method
        'copula'
    """

    def __init__(self, fitted: FittedModel) -> None:
        self.fitted = fitted

    @property
    def method(self) -> str:
        """The name of the method that fitted it."""
        return self.fitted.method

    @property
    def rules(self) -> list[str]:
        """The rules that every sampled row keeps, within it and across a person's rows."""
        return self.fitted.rules

    def sample(
        self,
        rows: int | None = None,
        *,
        seed: int | None = None,
        where: Where | Frame | None = None,
        balance: Label | None = None,
        people: int | None = None,
        population: bool = False,
        dev_password: str | None = None,
    ) -> Frame:
        """Draw rows.

        Args:
            rows: How many; by default as many as the real table had. The last history is cut short to fit.
            seed: The same seed gives the same rows.
            where: Maps a column to a value, a `(low, high)` range, None for missing, or a list of those. A frame in
                its place is completed, as by `complete`. Among several tables, the columns are the people's.
            balance: A column whose classes get equal shares.
            people: How many people, each with a whole history, in place of `rows`.
            population: Of a survey, draw people in proportion to their weights, which are then all 1. By default they
                are as many as the weights add up to.
            dev_password: Every account gets it, hashed as the real database's passwords are.

        Returns:
            Exactly that many rows or people.

        Example:
            >>> older = model.sample(100, seed=0, where={"sex": "F", "age": (70, 90)})
            >>> older["age"].min() >= 70
            True
        """
        given: Any = where
        if hasattr(given, "columns") and balance is None and people is None and rows in (None, len(given)):
            return self.complete(given, seed=seed)
        sample = self._sample(rows, people, seed, given, balance, population, dev_password)
        return _as_given(sample.finisher.model, concatenated(list(sample.finished_batches())))

    def batches(
        self,
        rows: int | None = None,
        *,
        size: int | None = None,
        seed: int | None = None,
        where: Where | None = None,
        balance: Label | None = None,
        people: int | None = None,
        population: bool = False,
        dev_password: str | None = None,
    ) -> Iterator[Frame]:
        """Draw the rows of `sample` a batch at a time. Identifiers are unique across them all.

        Args:
            rows: How many in all.
            size: How many in each batch; by default 100,000. The rows do not depend on it. Several tables come as
                dicts, by default of whole people, and with a size of one table each, parents first.
            seed: As for `sample`.
            where: As for `sample`.
            balance: As for `sample`.
            people: As for `sample`.
            population: As for `sample`.
            dev_password: As for `sample`.

        Returns:
            The batches, each drawn when it is asked for.

        Example:
            >>> [len(batch) for batch in model.batches(250, size=100)]
            [100, 100, 50]
        """
        sample = self._sample(rows, people, seed, where, balance, population, dev_password)
        size = size if size is None else whole_number("size", size, 1)
        if self.fitted.structure.is_lone:
            name = self.fitted.structure.person
            frames = _resized((batch[name] for batch in sample.finished_batches()), size or BATCH_ROWS)
            return (_as_given(self.fitted, {name: frame}) for frame in frames)
        batches = sample.finished_batches() if size is None else _in_slices(sample, size)
        return (_as_given(sample.finisher.model, batch) for batch in batches)

    def write(
        self,
        path: Path,
        rows: int | None = None,
        *,
        seed: int | None = None,
        where: Where | None = None,
        balance: Label | None = None,
        people: int | None = None,
        population: bool = False,
        dev_password: str | None = None,
        client: Cluster | None = None,
        table: str | None = None,
        replace: bool = False,
    ) -> None:
        """Stream the rows of `sample` to a file or a database, spelled as the real table was.

        Args:
            path: Its extension gives the format.
            rows: As for `sample`.
            seed: As for `sample`.
            where: As for `sample`.
            balance: As for `sample`.
            people: As for `sample`.
            population: As for `sample`.
            dev_password: As for `sample`.
            client: A Dask client, or a scheduler's address. The workers write the same rows to a Parquet folder.
            table: In a database, the name of a lone table. By default, that of the real one.
            replace: Replace the twin's tables in a database, or their files in a folder, whoever wrote them. The data
                that the model was fitted on is never replaced.

        Example:
            >>> model.write("twin.csv", 1_000)
        """
        sample = self._sample(rows, people, seed, where, balance, population, dev_password)
        with claimed_output(Output.of(path, table=table, replace=replace), self.fitted.source_marks) as destination:
            write_sample(sample, destination, client)
        if accounts := sample.finisher.accounts:
            warn(f"Accounts to log in with. {'; '.join(accounts)}.")

    def complete(self, known: Data | Tables, *, seed: int | None = None) -> Frame:
        """Draw the other columns to suit rows of which some columns are known.

        Args:
            known: Some of the columns; among several tables, of the people's table.
            seed: As for `sample`.

        Returns:
            One row for each known one, in its order, with the known values unchanged. Other tables are drawn to suit.

        Example:
            >>> model.complete(real[["age", "sex"]])["age"].equals(real["age"])
            True
        """
        table = self._given_people(known)
        return _as_given(self.fitted, completed(self.fitted, table, settled_seed(seed)), table)

    def extend(self, first_rows: Data | Tables, *, seed: int | None = None) -> Frame:
        """Continue histories whose first rows are given.

        Args:
            first_rows: One or more rows of each person, with every column. Of several tables, a dict with each that
                has no owner, and with the rows that those have had so far.
            seed: As for `sample`.

        Returns:
            Person by person, the given rows and then the new ones. As in the real table, some histories end there.
            Of several tables, each has its given rows first.

        Example:
            >>> visits = tabtwin.example_histories(200)
            >>> first = visits.unique("patient_id", keep="first", maintain_order=True)
            >>> longer = tabtwin.fit(visits, effort="fast").extend(first)
            >>> longer["patient_id"].n_unique(), longer.height > 200
            (200, True)
        """
        return _as_given(self.fitted, extended(self.fitted, self._given(first_rows), settled_seed(seed)))

    def top_up(self, data: Data, column: Label, *, seed: int | None = None) -> Frame:
        """Add synthetic rows to real ones until a column's classes are equal in size.

        Args:
            data: The real rows, with every column.
            column: The column of classes.
            seed: As for `sample`.

        Returns:
            The rows of `data`, then the new ones.

        Example:
            >>> (model.top_up(real, "readmitted")["readmitted"] == "yes").mean()
            0.5
        """
        table = self._given_people(data)
        return _as_given(self.fitted, topped_up(self.fitted, table, column, settled_seed(seed)), table)

    def disguise(self, data: Data, *, seed: int | None = None, published: bool = False) -> Frame:
        """Give a similar synthetic row for each real one, from an "adsgan" model.

        Args:
            data: The real rows, with every column.
            seed: As for `sample`.
            published: Feed the real rows to the generator, as its paper does. At a small lambda that gives near copies.

        Returns:
            The rows of `sample`, in an order that pairs each with a real row like it. Shuffle them for anyone who
            knows whose each real row is.

        Example:
            >>> model.disguise(real)
            Traceback (most recent call last):
            tabtwin.errors.TabtwinError: Only an adsgan model changes given rows; this one is copula.
        """
        return _as_given(
            self.fitted, disguised(self.fitted, self._given_people(data), settled_seed(seed), published=published)
        )

    def save(self, path: Path) -> None:
        """Write the model to a file that every later release can load.

        Args:
            path: By custom it ends in `.tabtwin`.

        Example:
            >>> model.save("patients.tabtwin")
        """
        with claimed_file(path, self.fitted.source_marks) as claim:
            save_model(self.fitted, claim)

    def inspect(self) -> str:
        """Describe the model.

        Returns:
            The method, columns, rules and privacy ledger, and what a saved file holds.

        Example:
            >>> model.inspect().splitlines()[1]
            'Rows: 300'
        """
        return describe(self.fitted)

    def to_dict(self) -> dict[str, Any]:
        """Describe the model as plain data.

        Returns:
            What `inspect` says.

        Example:
            >>> model.to_dict()["columns"]["patient_id"]["kind"]
            'identifier'
        """
        return summarise(self.fitted)

    def __repr__(self) -> str:
        tables = list(self.fitted.shown.values())
        size = f"{len(tables[0].layout.whole_names())} columns" if self.fitted.is_bare else f"{len(tables)} tables"
        return f"<tabtwin.Model {self.method}: {size}, {len(self.rules)} rules>"

    def _sample(
        self,
        rows: int | None,
        people: int | None,
        seed: int | None,
        where: Where | None,
        balance: Label | None,
        population: bool,
        password: str | None,
    ) -> Sample:
        asked = SampleOptions(
            rows=rows, people=people, where=where, balance=balance, population=population, password=password
        )
        return asked.sample(self.fitted, settled_seed(seed))

    def _given(self, data: object) -> dict[str, Table]:
        """One table alone is the people's."""
        if self.fitted.is_bare or not is_table_set(data, ReadOptions(), self.fitted.shown, declared=False):
            return {self.fitted.structure.people_table: as_table(data)}
        tables = read_set(data, ReadOptions()).tables
        for name in tables.keys() - self.fitted.shown.keys():
            raise unknown("table", name, self.fitted.shown)
        return tables

    def _given_people(self, data: object) -> Table:
        tables = self._given(data)
        people = self.fitted.structure.people_table
        if list(tables) != [people]:
            raise TabtwinError(f"Give rows of {people!r} alone. To go on from rows of other tables, use `extend`.")
        return tables[people]


def _as_given(model: FittedModel, frames: Frames, first_rows: Table | None = None) -> Frame:
    """The people's table starts with the `first_rows`, whose texts come back as they were."""
    restored = {}
    for name, frame in frames.items():
        inner = model.tables[name].layout
        frame, layout = joined(frame, inner)
        if first_rows is not None and name == model.structure.people_table:
            frame, layout = with_given_cells(frame, layout, inner, first_rows)
        restored[name] = to_frame(frame, layout)
    return restored[model.structure.person] if model.is_bare else restored


def _in_slices(sample: Sample, size: int) -> Iterator[Frames]:
    parents_first = list(sample.model.structure.nodes)
    for batch in sample.finished_batches():
        for name in sorted(batch, key=parents_first.index):
            yield from ({name: frame} for frame in batch[name].iter_slices(size))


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
