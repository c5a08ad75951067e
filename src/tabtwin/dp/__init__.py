"""Differential privacy: the only code that reads rows under a budget.

Neighbouring tables differ by one added or removed row. Each mechanism states its sensitivity and the argument
for it, and gets its noise only through `Ledger`, which records what it cost.
"""
