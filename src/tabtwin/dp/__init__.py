"""Differential privacy: the only code that sees rows under a budget.

Neighbouring tables differ by one added or removed row. A row's way through here is:

1. `source` opens the table, and `conforming` reads each cell by the schema alone.
2. `domain` clamps it into the public domain, and `rows` hands it to a mechanism.
3. A mechanism (`discovery`, `counting`, `privtree`, `moments`) adds it to a statistic, and argues the sensitivity.
4. `ledger` adds the `noise`, and records the cost.

The layers above enter by `curator`, and get `queries` or `regression_queries`, whose answers are noisy. `owner` is the
one exception: it gives the audit the rows as they are.
"""
