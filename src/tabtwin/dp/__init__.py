"""Differential privacy: the only code that sees rows under a budget.

Neighbouring tables differ by one added or removed row or, if one is declared, by one person. A row's way is:

1. `source` opens the table, and `conforming` reads each cell by the schema alone.
2. `domain` clamps it into the public domain, and `rows` hands it to a mechanism.
3. A mechanism (`discovery`, `counting`, `privtree`, `moments`) adds it to a statistic, and argues the sensitivity.
4. `ledger` adds the `noise`, and records the cost.

With a person, `people_source` opens the tables and `capping` keeps each person's first rows. The mechanisms above then
see one row of each, and those of `family_queries` see each one's mean over their rows.

The layers above enter by `dataset`, and get queries whose answers are noisy. `owner` is the one exception:
it gives the audit the rows as they are. `spending` reserves the budget in an `account`.
"""
