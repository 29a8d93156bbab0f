"""From light to counts: a sensor's analysers, shot and read noise, gain, rounding and clipping."""

from functools import cache

import numpy as np

from polarlab.drivers.simulated.scene import channel_responses
from polarlab.processing.core.arrays import Array, Bytes, Floats
from polarlab.processing.core.compiled import kernel
from polarlab.processing.core.layout import Layout
from polarlab.processing.noise import SensorModel

_F = np.float32

REFERENCE_EXPOSURE_S = 0.01
"""Light of 1 fills a pixel's well in this time."""

OFFSET_STEP = 2.0**-15
"""Of the range. Offsets are bytes, since a frame's time goes into reading memory."""

# Small enough to stay in the processor's cache.
_NOISE_BANK_OFFSETS = 1 << 15


@cache
def pixel_responses(layout: Layout) -> Array:
    """(P, P, 3, 3): the weights that the pixels of one period put on S0, S1 and S2 in R, G and B."""
    channels = channel_responses(layout.colours)
    responses: Array = (
        channels.reshape(-1, 3, 3)[layout.channel_indices(layout.period, layout.period)]
        if layout.is_polarized
        # With no analyser, a pixel takes all of S0.
        else channels.sum(0)[layout.colour_indices(layout.period, layout.period)] / 2
    )
    return responses


def levels(bits: int) -> tuple[int, int]:
    """Black and white in counts. Black lies above zero, so that noise in the dark is not cut off and biased."""
    return 1 << (bits - 6), (1 << bits) - 1


def brightness(exposure_s: float, gain_db: float) -> float:
    """What light of 1 reads as, with black at 0 and white at 1."""
    return float(exposure_s / REFERENCE_EXPOSURE_S * 10 ** (gain_db / 20))


class Sensor:
    """Noise is Gaussian, with the variance of Poisson shot noise plus read noise.

    Drawing five million normal numbers for each frame would take a whole core. Instead, each row of each frame
    adds two runs of numbers drawn in advance, which start at places picked afresh.
    """

    def __init__(self, model: SensorModel, width: int, seed: int) -> None:
        self._model = model
        self._seed = seed
        banks = np.random.default_rng(seed).standard_normal((2, _NOISE_BANK_OFFSETS + width))
        # With a mean of exactly 0, averaging frames converges on the truth.
        banks -= banks.mean(1, keepdims=True)
        self._banks = (banks / (np.sqrt(2) * banks.std(1, keepdims=True))).astype(_F)

    def expose(
        self, light: Floats, exposure_s: float, gain_db: float, bits: int, frame_id: int, offset: Bytes | None = None
    ) -> Array:
        """Counts for an (H, W) plane of light. The seed and the frame's id decide the noise.

        `offset` lifts each pixel's black by so many `OFFSET_STEP`s. Unlike light, it has no shot noise.
        """
        black, white = levels(bits)
        counts = np.empty(light.shape, np.uint8 if bits == 8 else np.uint16)
        starts = np.random.default_rng([self._seed, frame_id, 1]).integers(_NOISE_BANK_OFFSETS, size=(len(light), 2))
        electrons_per_light = self._model.full_well_e * exposure_s / REFERENCE_EXPOSURE_S
        counts_per_electron = (white - black) / self._model.full_well_e * 10 ** (gain_db / 20)
        figures = (electrons_per_light, self._model.read_noise_e**2, counts_per_electron, black, white)
        offsets = np.zeros((1, light.shape[1]), np.uint8) if offset is None else offset
        _digitize(light, offsets, self._banks, starts, np.array(figures, _F), counts)
        return counts


@kernel
def _digitize(light: Floats, offsets: Bytes, banks: Floats, starts: Array, figures: Floats, counts: Array) -> None:
    electrons_per_light, read_variance, counts_per_electron = figures[0], figures[1], figures[2]
    rounded_black, white, step = figures[3] + _F(0.5), figures[4], (figures[4] - figures[3]) * _F(OFFSET_STEP)
    for y in range(light.shape[0]):
        row, offset, out = light[y], offsets[y % len(offsets)], counts[y]
        first, second = banks[0, starts[y, 0] :], banks[1, starts[y, 1] :]
        for x in range(row.size):
            mean = max(row[x] * electrons_per_light, _F(0))
            electrons = mean + np.sqrt(mean + read_variance) * (first[x] + second[x])
            count = electrons * counts_per_electron + rounded_black + _F(offset[x]) * step
            out[x] = np.int32(min(max(count, _F(0)), white))
