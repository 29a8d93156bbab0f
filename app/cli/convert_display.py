"""The options of `polarlab convert` that set the scales and the look of pictures."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from polarlab.processing.core.errors import InputError
from polarlab.processing.display import SEQUENTIAL_MAPS, AopMap

if TYPE_CHECKING:
    from polarlab.app.workflows.batch import ExportSettings

_FIELDS = {"display_gamma": "gamma", "aop_fade": "aop_fade_dolp"}


def _option(metavar: str | None, help: str, *flags: str) -> object:
    return typer.Option(*flags, metavar=metavar, help=help, rich_help_panel="Scales and look", show_default=False)


@dataclass(frozen=True)
class DisplayOptions:
    fit: Annotated[
        bool | None,
        _option(
            None,
            "Fit the scales and the look to the first frame. All pictures then share them. "
            "By default, only a plain photograph's white balance and tone curve are fitted.",
            "--fit/--no-fit",
        ),
    ] = None
    brightness: Annotated[float | None, _option("GAIN", "Of intensity pictures.")] = None
    display_gamma: Annotated[float | None, _option("N", "1 is linear. The default is 2.2.")] = None
    white_balance: Annotated[str | None, _option("R,G,B", "The gains of colour pictures.")] = None
    black_point: Annotated[float | None, _option("SHARE", "The share of white that is shown as black.")] = None
    midtones: Annotated[float | None, _option("STOPS", "Brighten or darken the shadows, and keep white.")] = None
    tone_map: Annotated[float | None, _option("STOPS", "A logarithmic scale, for a merged frame's shadows.")] = None
    contrast: Annotated[float | None, _option("0..1", "From a straight tone curve to a strong S.")] = None
    saturation: Annotated[float | None, _option("0..3", "Of colour pictures. The default is 1.")] = None
    dolp_top: Annotated[float | None, _option("DOLP", "The top of DoLP's scale.")] = None
    dolp_map: Annotated[str | None, _option("NAME", f"One of {', '.join(SEQUENTIAL_MAPS)}.")] = None
    stokes_top: Annotated[float | None, _option("N", "S1 and S2 run from minus to plus this, per colour.")] = None
    aop_map: Annotated[AopMap | None, _option("even|hsv", "AoP's hues.")] = None
    aop_fade: Annotated[
        float | None, _option("DOLP", "AoP turns grey below this DoLP at white, and more in dim light. 0 is never.")
    ] = None
    retardance_top: Annotated[float | None, _option("N", "The top of the scale, in its own unit.")] = None
    stress_top_mpa: Annotated[float | None, _option("MPA", "The top of the scale.")] = None

    def applied_to(
        self, settings: "ExportSettings", inputs: list[Path], folder: Path, *, has_preset: bool
    ) -> "ExportSettings":
        """What is stated counts for more than what is fitted, and both for more than a preset."""
        fits_look = self.fit is None and "picture" in settings.formats and not has_preset
        if not (names := [*self._stated(), *["fit"] * bool(self.fit)]) and not fits_look:
            return settings
        if not settings.has_pictures:
            flag = names[0].replace("_", "-")
            raise InputError(f"--{flag} changes pictures, and never numbers. Add --format figure or --format picture.")
        from polarlab.app.workflows.batch.planning import first_frame, with_photograph_look
        from polarlab.processing.render.fitting import fitted_display

        stated = {_FIELDS.get(name, name): value for name, value in self._stated().items()}
        if self.white_balance is not None:
            try:
                stated["white_balance"] = tuple(map(float, self.white_balance.split(",")))
            except ValueError:
                raise InputError(f"{self.white_balance!r} is no white balance. Give three gains: 1.8,1,2.1.") from None
        display = replace(settings.figure.display, **stated)
        if self.fit and (item := first_frame(inputs, folder, settings)):
            display = replace(fitted_display(item, display), **stated)
        settings = replace(settings, figure=replace(settings.figure, display=display))
        return with_photograph_look(inputs, folder, settings, **stated) if fits_look else settings

    def _stated(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if value is not None and name != "fit"}
