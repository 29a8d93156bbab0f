"""The operator's own model, in place of the shipped one."""

from pathlib import Path

from polarlab.app.workflows.methods import require_runnable
from polarlab.processing.core.errors import InputError
from polarlab.processing.core.layout import Layout
from polarlab.processing.demosaic import LEARNED_METHODS
from polarlab.processing.demosaic.model import Model, load_model


class ChosenModel:
    """Its file is read by the first thread that needs it. What was found there, model or fault, then stays."""

    def __init__(self, path: Path) -> None:
        self.path, self.name = path, path.stem
        self._found: Model | str | None = None

    @property
    def is_read(self) -> bool:
        return self._found is not None

    def read(self) -> Model:
        if self._found is None:
            try:
                self._found = load_model(self.path)
            except InputError as error:
                self._found = str(error)
        if isinstance(self._found, str):
            raise InputError(self._found)
        return self._found

    def for_layout(self, layout: Layout, method: str = "wiener") -> Model:
        model = self.read()
        require_runnable(method, model, self.path.name)
        try:
            model.for_sensor(layout.colours)
        except InputError as error:
            raise InputError(f"{self.path.name}: {error}") from error
        return model

    def serves(self, layout: Layout) -> bool:
        try:
            self.for_layout(layout)
        except InputError:
            return False
        return True


def model_behind(method: str, chosen: ChosenModel | None) -> ChosenModel | None:
    """The chosen model, if this method uses one."""
    return chosen if method in LEARNED_METHODS else None


def model_for(method: str, chosen: ChosenModel | None, layout: Layout) -> Model | None:
    """What to hand to `demosaic`. A chosen model that cannot serve is an `InputError`, never the shipped one."""
    return chosen.for_layout(layout, method) if chosen and method in LEARNED_METHODS else None
