"""The results that users hold."""

import copy
import json
from typing import Any, Self

from tabtwin.claims import Sources, write_text
from tabtwin.public_types import Path
from tabtwin.report import pages, sentences
from tabtwin.wording import aligned_rows


class _Result:
    def __init__(self, figures: dict[str, Any], title: str, sources: Sources = ()) -> None:
        self._figures = figures
        self._title = title
        self._sources = sources

    @property
    def _template(self) -> str:
        raise NotImplementedError

    def to_dict(self) -> dict[str, Any]:
        """Give every figure as plain data.

        Returns:
            A copy of what the JSON holds.

        Example:
            >>> result.to_dict()["rows"]["train"] > 0
            True
        """
        return copy.deepcopy(self._figures)

    def to_json(self, path: Path | None = None) -> str:
        """Give every figure as JSON.

        Args:
            path: A file to write it to as well.

        Returns:
            The JSON text.

        Example:
            >>> result.to_json("result.json").startswith("{")
            True
        """
        return self._kept(json.dumps(self._figures, indent=1, allow_nan=False) + "\n", path)

    def to_html(self, path: Path | None = None) -> str:
        """Give the report as one self-contained page. In a notebook, the result shows it by itself.

        Args:
            path: A file to write it to as well.

        Returns:
            The page's HTML.

        Example:
            >>> "<svg" in result.to_html("report.html")
            True
        """
        return self._kept(pages.render(self._template, self._figures, self._title), path)

    def _repr_html_(self) -> str:
        return pages.framed(self.to_html())

    def _kept(self, text: str, path: Path | None) -> str:
        if path is not None:
            write_text(path, text, self._sources)
        return text


class Audit(_Result):
    """Fidelity, utility and privacy of one synthetic table. Get one from `audit`, and print it for a summary.

    Example:
        >>> real = tabtwin.example_table(900)
        >>> result = tabtwin.audit(real[:300], real[:300], real[300:])
        >>> result.verdict["privacy"]
        'fail'
    """

    @property
    def _template(self) -> str:
        return "related.html" if "tables" in self._figures else "audit.html"

    @property
    def verdict(self) -> dict[str, str]:
        """`pass`, `warn`, `fail` or `inconclusive`, for each of fidelity, utility and privacy."""
        return dict(self._figures["verdict"])

    @property
    def failed(self) -> bool:
        """Whether any verdict is `fail`."""
        return "fail" in self.verdict.values()

    def __repr__(self) -> str:
        return "\n".join(sentences.verdict_lines(self._figures))

    def __or__(self, more: dict[str, Any]) -> Self:
        """With further entries, which only the run that made the twin knows."""
        return type(self)(self._figures | more, self._title, self._sources)


class Comparison(_Result):
    """Several methods, or several budgets, on one split. Get one from `compare`, and print it for a table.

    Example:
        >>> result = tabtwin.compare(tabtwin.example_table(600), ["copula"], seed=0)
        >>> result.recommended
        'copula'
    """

    @property
    def _template(self) -> str:
        return "comparison.html"

    @property
    def recommended(self) -> str | None:
        """The name of the best candidate, or None if none may be recommended."""
        name: str | None = self._figures["recommended"]
        return name

    @property
    def failed(self) -> bool:
        """Whether even the best candidate has a `fail`."""
        return "fail" in self._figures["candidates"][0]["verdict"].values()

    def __repr__(self) -> str:
        rows = [["", "Fidelity", "Utility", "Privacy", "Detector", "TSTR ratio", "Attack", "Seconds"]]
        for one in self._figures["candidates"]:
            figures = [sentences.number(one[key]["value"]) for key in ("detection_auc", "ratio", "membership_auc")]
            rows.append([one["name"], *one["verdict"].values(), *figures, f"{one['seconds']:.1f}"])
        skipped = [f"Skipped {name}: {reason}" for name, reason in self._figures["skipped"].items()]
        analyses = [
            f"{one['name']}: {sentences.analysis_line(analysis)}"
            for one in self._figures["candidates"]
            for analysis in one["analyses"]
        ]
        return "\n".join([*aligned_rows(rows, 4), *analyses, *skipped, self._figures["reason"]])
