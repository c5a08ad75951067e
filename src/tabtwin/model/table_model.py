"""Everything that the model of one table holds."""

from dataclasses import dataclass, field

import numpy as np

from tabtwin.arrays import Floats, Rng
from tabtwin.columns.column import PresenceCodec, Values
from tabtwin.columns.makers import real_numbers
from tabtwin.constraints.keys import Invented
from tabtwin.methods.protocol import Context, Draw, Generator
from tabtwin.model.members.model import Members
from tabtwin.model.pointers import Pointer
from tabtwin.model.ticks import with_a_tick
from tabtwin.model.variables import VariableMap
from tabtwin.rules.enforcement import valid_rows
from tabtwin.rules.kinds import Columns
from tabtwin.rules.selection import RuleSet
from tabtwin.schema.spec import Person
from tabtwin.tables.table import Layout


@dataclass(frozen=True, kw_only=True)
class TableModel:
    method: str
    settings: dict[str, str]
    target: str | None
    layout: Layout
    rules: RuleSet
    variables: VariableMap
    generator: Generator | None  # None where nothing varies
    context: list[str] = field(default_factory=list)  # columns that it does not model, and must be given
    person: Person | None = None  # None under a budget for each row
    pointers: list[Pointer] = field(default_factory=list)
    members: Members | None = None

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
