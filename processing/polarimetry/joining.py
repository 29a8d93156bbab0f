"""One colour image from the sweeps that a mono camera took through red, green and blue filters."""

from collections.abc import Sequence
from typing import Any, cast

import numpy as np

from polarlab.processing.images.image import FROM_SWEEP, MISFIT, PolarImage
from polarlab.processing.polarimetry.plate import WavePlate
from polarlab.processing.polarimetry.stokes import FullStokes


def join_stokes(results: Sequence[FullStokes], exposures_s: Sequence[float]) -> PolarImage:
    """On the scale of the shortest exposure, whose noise at a level is the highest, and so stands for all."""
    images, plates = [each.image for each in results], [each.plate for each in results]
    if len(images) == 1:
        return images[0]
    scales = (min(exposures_s) / np.array(exposures_s)).astype(np.float32)
    s0, s1, s2, s3 = (
        np.concatenate([getattr(image, name) for image in images], -1) * scales for name in ("s0", "s1", "s2", "s3")
    )
    sweeps = [cast(dict[str, Any], image.settings[FROM_SWEEP]) for image in images]
    plate = WavePlate(
        tuple(each.retardance_deg[0] for each in plates),
        float(np.mean([each.axis_offset_deg for each in plates])),
        tuple(each.retardance_sd_deg[0] for each in plates),
        max(each.axis_sd_deg for each in plates),
    )
    joined = {key: [item for each in sweeps for item in each[key]] for key in ("plate_errors", "noise_gains", "notes")}
    settings = {
        FROM_SWEEP: sweeps[int(np.argmax(scales))] | joined | {"plate": plate.stated()},
        MISFIT: max(cast(float, image.settings[MISFIT]) for image in images),
    }
    validity = np.concatenate([image.validity for image in images], -1)
    return PolarImage.from_stokes(s0, s1, s2, s3, settings=settings, validity=validity, simulated=images[0].simulated)
