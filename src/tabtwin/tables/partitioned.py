"""Results that stay with their part of a table, for work that passes over the same rows many times."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Protocol, TypeVar

Item = TypeVar("Item")
Item_co = TypeVar("Item_co", covariant=True)
Result = TypeVar("Result")


class Partitioned(Protocol[Item_co]):
    """One item for each part. On a cluster the items stay on the workers."""

    def then(self, work: Callable[[Item_co], Result]) -> "Partitioned[Result]":
        """The result for each item, kept where the item is."""
        ...

    def map(self, work: Callable[[Item_co], Result]) -> Iterator[Result]:
        """The result for each item, brought here."""
        ...


@dataclass(frozen=True)
class InMemory(Partitioned[Item]):
    items: list[Item]

    def then(self, work: Callable[[Item], Result]) -> Partitioned[Result]:
        return InMemory([work(item) for item in self.items])

    def map(self, work: Callable[[Item], Result]) -> Iterator[Result]:
        return (work(item) for item in self.items)
