"""What the Live workspace keeps between launches."""

from typing import Annotated, Any

from pydantic import AfterValidator, Field, model_validator

from polarlab.app.gui.base.settings import Remembered, one_of
from polarlab.app.gui.viewer.controls.noise_box import RememberedNoise
from polarlab.app.workflows.live.view import AUTO, QUICK
from polarlab.processing.demosaic import METHODS

QUALITIES = (AUTO, QUICK, *METHODS)


class RememberedLive(Remembered):
    quality: Annotated[str, AfterValidator(one_of(QUALITIES))] = AUTO
    noise: RememberedNoise = "auto"
    folded: set[str] = Field(default_factory=set)
    panels_shown: bool = True

    @model_validator(mode="before")
    @classmethod
    def _follow_the_default(cls, stored: dict[str, Any]) -> dict[str, Any]:
        """Up to 0.2.0 it was `method`, whose default of Quick was stored as if it had been chosen."""
        method = stored.get("method")
        return {"quality": method} | stored if isinstance(method, str) and method in METHODS else stored
