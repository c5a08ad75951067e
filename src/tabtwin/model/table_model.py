"""Everything that the model of one table holds."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from tabtwin.arrays import Floats, Rng
from tabtwin.columns.column import PresenceCodec, Values
from tabtwin.columns.makers import real_numbers
from tabtwin.dp.guarantee import Guarantee
from tabtwin.methods.protocol import Context, Draw, Generator
from tabtwin.methods.registry import PRIVATE_DEFAULT, is_private
from tabtwin.model.ticks import with_a_tick
from tabtwin.model.variables import VariableMap
from tabtwin.rules.enforcement import valid_rows
from tabtwin.rules.kinds import Columns
from tabtwin.rules.selection import RuleSet
from tabtwin.schema.spec import Person
from tabtwin.tables.constraints.definitions import TableDefinition
from tabtwin.tables.constraints.keys import Invented
from tabtwin.tables.constraints.obeying import obeying
from tabtwin.tables.table import Layout


@dataclass(frozen=True, kw_only=True)
class TableModel:
    method: str
    settings: dict[str, str]
    rows: int  # the default size of a sample
    target: str | None
    layout: Layout
    rules: RuleSet
    variables: VariableMap
    generator: Generator | None  # None where nothing varies
    context: list[str] = field(default_factory=list)  # columns that it does not model, and must be given
    suppressed: list[str] = field(default_factory=list)
    guarantee: Guarantee | None = None
    person: Person | None = None  # None under a budget for each row

    @property
    def method_name(self) -> str:
        """As the user asked for it. Private histories are drawn by an ordinary method, from simulated people."""
        return PRIVATE_DEFAULT if self.guarantee and not is_private(self.method) else self.method

    @property
    def columns(self) -> Columns:
        return self.variables.columns

    @property
    def invented(self) -> Invented:
        codecs = {name: column.codec for name, column in self.columns.items()}
        return {name: real_numbers(codec.maker) for name, codec in codecs.items() if isinstance(codec, PresenceCodec)}

    def generate(self, rows: int, rng: Rng, context: Context) -> Draw:
        """What the generator draws, before any rule is applied."""
        if self.generator is None:
            given = [context[position].low for position in range(len(self.variables.generated))]
            return Draw.unweighted(np.reshape(given, (len(given), rows)))
        return self.generator.draw(self.variables.generator_marginals, rows, rng, context)

    def finish(self, draw: Draw, rng: Rng, known: Values | None = None) -> tuple[Values, Floats]:
        """The columns of drawn rows, and the rows' weights. A row that cannot keep the rules weighs nothing."""
        values = self.variables.decode(draw.values, rng, known)
        values = with_a_tick(values, self.layout, self.variables, known or {}, rng)
        return values, draw.weights * valid_rows(self.rules, values, self.columns)

    def obeying(self, frames: Iterable[pl.DataFrame], definition: TableDefinition | None) -> Iterator[pl.DataFrame]:
        """The typed rows of one sample, with the constraints of a database's table kept."""
        if definition is None:
            return iter(frames)
        return obeying(frames, self.layout, definition, self.person.columns if self.person else (), self.invented)
