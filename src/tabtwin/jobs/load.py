"""`load`, apart from `fit` so that it imports little."""

from tabtwin.jobs.model import Model
from tabtwin.linked.storage import load_model
from tabtwin.public_types import Path


def load(path: Path) -> Model:
    """Open a saved model. The file holds only data, and no code in it is run.

    Args:
        path: A file from `Model.save` or `tabtwin fit`, of this or any earlier release.

    Returns:
        The model.

    Example:
        >>> tabtwin.fit(tabtwin.example_table(300), "copula").save("patients.tabtwin")
        >>> tabtwin.load("patients.tabtwin").method
        'copula'
    """
    return Model(load_model(path))
