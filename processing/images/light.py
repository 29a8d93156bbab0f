"""The light in a view, from which products are derived."""

from functools import cached_property

import numpy as np

from polarlab.processing.core.arrays import Floats
from polarlab.processing.core.compiled import kernel
from polarlab.processing.core.errors import InputError
from polarlab.processing.core.stokes import dop_of, ellipticity_deg_of, fill_dolp_and_aop, handedness_of


class Light:
    """Each value is (C, h, w), and is worked out when first read. Products share the arrays, and never change them."""

    def __init__(
        self, channels: Floats, *, is_summed: bool, polarizer_deg: float = 0.0, s3: Floats | None = None
    ) -> None:
        """`channels` is (4, C, h, w), and `s3` (C, h, w). Summing the colours leaves C at 1."""
        self._s3 = s3
        self._channels, self._is_summed, self.polarizer_deg = channels, is_summed, polarizer_deg

    @cached_property
    def channels(self) -> Floats:
        """(4, C, h, w)."""
        return self._channels.sum(axis=1, keepdims=True) if self._is_summed else self._channels

    @cached_property
    def s0(self) -> Floats:
        if self._is_summed:
            return np.asarray(self._stokes[0])
        # A colour picture of S0 needs neither S1 nor S2.
        s0: Floats = self._channels.sum(axis=0)
        s0 *= np.float32(0.5)
        return s0

    @property
    def s1(self) -> Floats:
        return np.asarray(self._stokes[1])

    @property
    def s2(self) -> Floats:
        return np.asarray(self._stokes[2])

    @property
    def dolp(self) -> Floats:
        return np.asarray(self._dolp_and_aop[0])

    @property
    def aop(self) -> Floats:
        return np.asarray(self._dolp_and_aop[1])

    @cached_property
    def s3(self) -> Floats:
        if self._s3 is None:
            raise InputError("This light has no S3. Set needs_s3 in the product that reads it.")
        return self._s3.sum(axis=0, keepdims=True) if self._is_summed else self._s3

    @property
    def dop(self) -> Floats:
        return dop_of(self.s0, self.s1, self.s2, self.s3)

    @property
    def ellipticity(self) -> Floats:
        return ellipticity_deg_of(self.s1, self.s2, self.s3)

    @property
    def handedness(self) -> Floats:
        return handedness_of(self.s0, self.s3)

    @cached_property
    def _stokes(self) -> Floats:
        _, colours, height, width = self._channels.shape
        values = np.zeros((3, 1 if self._is_summed else colours, height, width), np.float32)
        for colour in range(colours):
            _add_stokes(*(plane.ravel() for plane in (*self._channels[:, colour], *values[:, colour % len(values[0])])))
        return values

    @cached_property
    def _dolp_and_aop(self) -> Floats:
        values = np.empty((2, *self._stokes.shape[1:]), np.float32)
        fill_dolp_and_aop(*self._stokes.reshape(3, -1), *values.reshape(2, -1))
        return values


@kernel
def _add_stokes(i0: Floats, i45: Floats, i90: Floats, i135: Floats, s0: Floats, s1: Floats, s2: Floats) -> None:
    for i in range(s0.size):
        s0[i] += np.float32(0.5) * ((i0[i] + i90[i]) + (i45[i] + i135[i]))
    for i in range(s0.size):
        s1[i] += i0[i] - i90[i]
    for i in range(s0.size):
        s2[i] += i45[i] - i135[i]
