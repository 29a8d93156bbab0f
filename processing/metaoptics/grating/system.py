"""Images through a grating: each order that reaches the sensor, blurred by the pupil and smeared by its line."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy

from polarlab.processing.core.arrays import Array, Floats
from polarlab.processing.metaoptics.grating.geometry import Pair
from polarlab.processing.metaoptics.grating.part import Grating, line_samples
from polarlab.processing.metaoptics.optics.backend import centred, phasors
from polarlab.processing.metaoptics.optics.jones import Gauge, polarized_part
from polarlab.processing.metaoptics.system import Coherence, surround_px

_TAIL_PX = 18
"""The pupil spreads about 0.1% of a point's light farther than this to each side."""
_SMEAR_REACH = 1.5
"""In full widths at half height."""
_SMEAR_SAMPLES = 4096


@dataclass(frozen=True, eq=False)
class _OrderImage:
    transfer: Array
    """(4, rows, columns): from the spectrum of each Stokes component."""
    in_window: tuple[slice, ...]
    on_sensor: tuple[slice, ...]


@dataclass(frozen=True, eq=False)
class GratingSystem:
    """The counterpart of `System`. The pupil holds whole supercells, so the orders' powers add."""

    grating: Grating
    bandwidth_nm: float
    has_field_stop: bool = True

    @property
    def wavelengths_um(self) -> tuple[float, ...]:
        return self.grating.geometry.wavelengths_um

    @property
    def sensor_shape(self) -> Pair:
        return self.grating.geometry.sensor_shape

    @property
    def surround_px(self) -> int:
        return surround_px(self.grating.geometry.scene_px)

    def image(self, stokes: Array, light: Coherence = "incoherent", gauge: Gauge = "ex-real") -> Floats:
        """The noise-free (batch, rows, columns) intensity. Of a larger scene, the field stop passes the middle.

        The pupil passes a coherent field whole, so only its polarized part matters and its gauge does not.
        """
        stokes = np.asarray(polarized_part(stokes) if light == "coherent" else stokes, np.float32)
        stokes = centred(stokes, min(stokes.shape[-1], self._open_px))
        sensor = np.zeros((len(stokes), *self.sensor_shape), np.float32)
        plans = self._coherent if light == "coherent" else self._incoherent
        for frame, scene in zip(sensor, stokes, strict=True):
            for planes, (side, images) in zip(scene, plans, strict=True):
                spectra = scipy.fft.rfft2(centred(planes, side))
                for each in images:
                    mixed = spectra[0] * each.transfer[0]
                    for component in (1, 2, 3):
                        mixed += spectra[component] * each.transfer[component]
                    frame[each.on_sensor] += scipy.fft.irfft2(mixed, (side, side), overwrite_x=True)[each.in_window]
        # A sharp edge rings when it moves by part of a pixel, and light cannot be negative.
        return np.maximum(sensor, 0, out=sensor)

    @cached_property
    def point_spread(self) -> Floats:
        """(wavelengths, 4, rows, columns): the sensor's image of each Stokes component of the scene's middle point."""
        spread = np.zeros((len(self.wavelengths_um), 4, *self.sensor_shape), np.float32)
        for planes, (side, images) in zip(spread, self._incoherent, strict=True):
            for each in images:
                window = scipy.fft.fftshift(scipy.fft.irfft2(each.transfer, (side, side)), (1, 2))
                planes[:, *each.on_sensor] += window[:, *each.in_window]
        return spread

    @property
    def _open_px(self) -> int:
        geometry = self.grating.geometry
        return geometry.stop_px if self.has_field_stop else geometry.scene_px + 2 * self.surround_px

    @cached_property
    def _incoherent(self) -> list[tuple[int, list[_OrderImage]]]:
        return [self._plan(colour, "incoherent") for colour in range(len(self.wavelengths_um))]

    @cached_property
    def _coherent(self) -> list[tuple[int, list[_OrderImage]]]:
        return [self._plan(colour, "coherent") for colour in range(len(self.wavelengths_um))]

    def _plan(self, colour: int, light: Coherence) -> tuple[int, list[_OrderImage]]:
        """Each order is imaged in a window of its own, whose side comes first."""
        grating, geometry = self.grating, self.grating.geometry
        wavelength_nm = 1000 * geometry.wavelengths_um[colour]
        farthest_px = np.abs(geometry.shifts_px[colour]).max()
        smear_px = _SMEAR_REACH * farthest_px * self.bandwidth_nm / wavelength_nm
        side = 2 * scipy.fft.next_fast_len(math.ceil(self._open_px / 2 + _TAIL_PX + smear_px), real=True)
        margin_px = (side - geometry.scene_px) // 2
        # Wavelengths that land under half a pixel apart smear as a continuous line does.
        offsets_nm, weights = line_samples(self.bandwidth_nm, 15 + 2 * math.ceil(4 * smear_px))
        orders = geometry.orders_on_sensor(colour, margin_px - 1)
        rows = weights[:, None, None] * grating.responses(grating.mask, colour, orders, offsets_nm)
        down, across = frequencies_per_px(side)
        blur = pupil_transfer(grating, colour, side) if light == "incoherent" else 1.0
        images = []
        for shift_px, row in zip(geometry.steps_px[colour] * orders, rows.swapaxes(0, 1), strict=True):
            corner_px = geometry.zero_order_px + shift_px - margin_px
            whole_px = np.round(corner_px).astype(int)
            # The smear runs along the deflection, so its transfer is a function of one variable.
            turns_per_nm = (down * shift_px[0] + across * shift_px[1]) / wavelength_nm
            grid = np.linspace(turns_per_nm.min(), turns_per_nm.max(), _SMEAR_SAMPLES)
            smears = (phasors(-2 * np.pi * grid[:, None] * offsets_nm) @ row).T.astype(np.complex64, order="C")
            transfer = _interpolated(smears, (turns_per_nm - grid[0]) / (grid[1] - grid[0] or 1))
            transfer *= (blur * shift_transfer(corner_px - whole_px, side)).astype(np.complex64)
            images.append(_OrderImage(transfer, *overlap(whole_px, side, self.sensor_shape)))
        return side, images


def _interpolated(tables: Array, places: Array) -> Array:
    """Each row at fractional indices. `np.interp` would search anew for every row."""
    below = np.minimum(places.astype(np.intp), tables.shape[1] - 2)
    values: Array = np.diff(tables).take(below, 1)
    values *= (places - below).astype(np.float32)
    values += tables.take(below, 1)
    return values


def frequencies_per_px(side: int) -> tuple[Array, Array]:
    """Down and across, for a window's real FFT."""
    return scipy.fft.fftfreq(side)[:, None], scipy.fft.rfftfreq(side)


def pupil_transfer(grating: Grating, colour: int, side: int) -> Array:
    """The square pupil's optical transfer function."""
    (down, across), cutoffs = frequencies_per_px(side), grating.cutoffs_per_px(colour)
    return np.asarray((1 - np.abs(down) / cutoffs[0]).clip(min=0) * (1 - across / cutoffs[1]).clip(min=0))


def shift_transfer(shift_px: Array, side: int) -> Array:
    # A real image holds only the cosine at half a cycle a pixel.
    down, across = (
        np.where(np.abs(each) == 0.5, np.cos(np.pi * shift), np.exp(-2j * np.pi * each * shift))
        for each, shift in zip(frequencies_per_px(side), shift_px, strict=True)
    )
    return np.asarray(down * across)


def overlap(corner_px: Array, side: int, shape: Pair) -> tuple[tuple[slice, ...], tuple[slice, ...]]:
    """What a square window at this corner shares with the sensor, as slices of each."""
    first, stop = np.clip(corner_px, 0, shape), np.clip(corner_px + side, 0, shape)
    return tuple(map(slice, first - corner_px, stop - corner_px)), tuple(map(slice, first, stop))
