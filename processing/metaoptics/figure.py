"""Pictures of one simulated exposure, on scales that suit it. The window and the saved figure share them."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass

import numpy as np

from polarlab.processing.core.arrays import Array, Bytes
from polarlab.processing.display import ColourMap, Legend, rounded_up
from polarlab.processing.metaoptics.scoring import Exposure
from polarlab.processing.render.page import draw_sheet
from polarlab.processing.render.painting import panel_of_values
from polarlab.processing.render.sheet import Panel, Sheet

_TILE_PX = 192
_GREY_GAMMA, _SIGNED_GAMMA = 2.2, 2.4
_SAMPLES_ACROSS = 64
_SHOWN_PERCENT = 98
_MIN_TOP = 1e-6
_MIN_SHARE_OF_S0 = 0.005
"""Below this, a scale would blow rounding up into a picture."""
_STEADY_RANGE = (0.3, 1.3)
_STRIPE_PX = 8


@dataclass(frozen=True)
class Scales:
    """The top of each colour bar. Real scenes are so weakly polarized that the scale of S0 would show nothing."""

    scene: float
    sensor: float
    s0: float
    polarized: float
    error: float
    degree: float

    @staticmethod
    def fitted(scene: Array, image: Array, truth: Array, estimate: Array, held: "Scales | None" = None) -> "Scales":
        """For (wavelengths, 4, H, W) values and their sensor image. A glint does not darken the rest.

        A `held` top stays for as long as it serves, so that the scales of a stream do not flicker.
        """
        scene, image, truth, estimate = map(_sampled, (scene, image, truth, estimate))
        s0 = _top(truth[:, :1])
        least = _MIN_SHARE_OF_S0 * s0
        degree = min(max(_top(degree_of_polarization(scene)[:, None]), _MIN_SHARE_OF_S0), 1)
        polarized, error = max(_top(truth[:, 1:]), least), max(_top(estimate - truth), least)
        wanted = _top(scene[:, :1]), _top(image[None, None]), s0, polarized, error, degree
        if held is None:
            return Scales(*map(_round_up, wanted))
        low, high = _STEADY_RANGE
        pairs = zip(wanted, astuple(held), strict=True)
        return Scales(*(old if low * old < new < high * old else _round_up(new) for new, old in pairs))


def degree_of_polarization(stokes: Array) -> Array:
    """Of (..., 4, H, W) values."""
    return np.asarray(np.sqrt(np.square(stokes[..., 1:, :, :]).sum(-3)) / np.maximum(stokes[..., 0, :, :], _MIN_TOP))


def grey_panel(title: str, values: Array, top: float) -> Panel:
    return panel_of_values(title, values, Legend(title, ColourMap.GREY, 0, top, gamma=_GREY_GAMMA))


def stokes_rows(truth: Array, estimate: Array, scales: Scales, suffix: str = "") -> list[list[Panel]]:
    """One wavelength's (4, H, W) true values, the recovered ones, and their difference."""
    signed = Legend("S1, S2 and S3", ColourMap.SIGNED, -scales.polarized, scales.polarized, gamma=_SIGNED_GAMMA)
    values = [Legend("S0", ColourMap.GREY, 0, scales.s0, gamma=_GREY_GAMMA), signed, signed, signed]
    errors = 4 * [Legend("Recovered − true", ColourMap.SIGNED, -scales.error, scales.error, gamma=_SIGNED_GAMMA)]
    kinds = ("True", truth, values), ("Recovered", estimate, values), ("Error of", estimate - truth, errors)
    return [
        [panel_of_values(f"{kind} S{k}{suffix}", planes[k], legends[k]) for k in range(4)]
        for kind, planes, legends in kinds
    ]


def unknown_panel(title: str, shape: Sequence[int]) -> Panel:
    """Stripes, since black would say that zero was measured."""
    rows, columns = (np.arange(size, dtype=np.uint16) for size in shape)
    greys = (np.add.outer(rows, columns) // _STRIPE_PX % 2 * 14 + 52).astype(np.uint8)
    return Panel(title, np.dstack(3 * [greys]))


def exposure_figure(exposure: Exposure, wavelengths_um: Sequence[float], captions: list[str]) -> Bytes:
    """The first scene's coded image and, for each wavelength, its true and recovered S0 to S3 and their difference."""
    truth, estimate, coded = exposure.truth[0], exposure.estimate[0], exposure.coded[0]
    scales = Scales.fitted(truth, coded, truth, estimate)
    rows = [
        row
        for colour, wavelength_um in enumerate(wavelengths_um)
        for row in stokes_rows(truth[colour], estimate[colour], scales, f", {1000 * wavelength_um:g} nm")
    ]
    rows[0].append(grey_panel("Coded image", coded, scales.sensor))
    return draw_sheet(Sheet(rows, caption=captions), _TILE_PX)


def _sampled(values: Array) -> Array:
    # An odd step does not lock on to a pattern of even period.
    step = min(values.shape[-2:]) // _SAMPLES_ACROSS | 1
    return values[..., ::step, ::step]


def _top(values: Array) -> float:
    """Of (wavelengths, planes, H, W): what most of the strongest plane stays under."""
    sizes = np.abs(values).swapaxes(0, 1).reshape(values.shape[1], -1)
    sizes.sort()
    # A small object on an empty ground must still set the scale.
    usual, peak = sizes[:, sizes.shape[1] * _SHOWN_PERCENT // 100].max(), sizes[:, -1].max()
    return max(float(usual if usual > peak / 1000 else peak), _MIN_TOP)


def _round_up(value: float) -> float:
    return rounded_up(value, (1, 1.5, 2, 3, 5, 7, 10), slack=0.01)
