"""Names for the array types that pass between modules."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Floats = NDArray[np.float32]
Bytes = NDArray[np.uint8]


def kernel_samples(pixels: Array) -> Array:
    """A mosaic in one of three forms, so that kernels are compiled at most three times."""
    samples = np.ascontiguousarray(pixels, pixels.dtype if pixels.dtype in (np.uint8, np.uint16) else np.float32).view()
    samples.flags.writeable = False
    return samples
