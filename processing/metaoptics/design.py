"""A finished design: pillars, distances and decoder. Running one needs no torch."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from polarlab.processing.core.arrays import Array, Floats
from polarlab.processing.core.errors import InputError
from polarlab.processing.gpu import GpuError
from polarlab.processing.gpu.networks import StoredNetwork
from polarlab.processing.metaoptics.grating.calibration import MetaCalibration
from polarlab.processing.metaoptics.grating.decoder import GratingDecoder
from polarlab.processing.metaoptics.grating.part import Grating
from polarlab.processing.metaoptics.grating.system import GratingSystem
from polarlab.processing.metaoptics.metalens import Metalens
from polarlab.processing.metaoptics.optics.mask import Mask
from polarlab.processing.metaoptics.recipe import MAX_BANDWIDTH_NM, Recipe
from polarlab.processing.metaoptics.system import System

MAX_SENSOR_PX = 1024

ImagingSystem = System | GratingSystem

AtomValues = Literal["surrogate", "table", "solver"]
"""Where pillars' transmissions come from: the library's network, its solver's table interpolated, or RCWA anew."""


@dataclass(frozen=True, eq=False)
class Design:
    recipe: Recipe
    """It also says which light and gauge the design assumes."""
    distances_um: Array
    mask: Mask | None
    metalenses: tuple[Metalens, Metalens] | None
    decoder_onnx: bytes
    library_checksum: str
    history: tuple[tuple[int, float, float], ...] = ()
    """The step, the training loss and the validation loss, at each validation."""
    name: str = "this design"
    """What errors call it."""
    image_names: tuple[str, ...] = ()
    """The images of `recipe.data` that were dealt to the splits, in their order."""
    decoder_negates_s3: bool = False
    """The graphs in version 1 files answer with left-handed light as positive."""
    atom_values: AtomValues = "surrogate"
    grating: Grating | None = None
    """In place of `mask` and the network."""
    calibration: MetaCalibration | None = None
    """A grating's measured matrices, which its decoder then uses in place of the designed ones."""

    @property
    def has_pillars(self) -> bool:
        return self.mask is not None or self.metalenses is not None or self.grating is not None

    @property
    def is_scalable(self) -> bool:
        """Whether it serves other sizes, with the focal length and the mask scaled in proportion."""
        return self.metalenses is None and self.grating is None and self.recipe.fold == 1

    def in_light(self, bandwidth_nm: float) -> "Design":
        """The same grating under lines of another full width at half height, which its decoder is told."""
        if self.grating is None:
            raise InputError(f"Only gratings are simulated with a bandwidth, and {self.name} is none. Leave it out.")
        if not 0 <= bandwidth_nm <= MAX_BANDWIDTH_NM:
            raise InputError(f"The bandwidth must lie within 0 to {MAX_BANDWIDTH_NM:g} nm, not {bandwidth_nm:g}.")
        return replace(self, recipe=self.recipe.model_copy(update={"bandwidth_nm": float(bandwidth_nm)}))

    def calibrated(self, calibration: MetaCalibration) -> "Design":
        if self.grating is None or calibration.matrices.shape != (len(self.recipe.wavelengths_um), 4, 4):
            raise InputError(f"This calibration was not made for {self.name}. Name the grating that it was made for.")
        return replace(self, calibration=calibration)

    def scene_px(self, sensor_px: int | None = None) -> int:
        """The side of the scene that `system(sensor_px)` images."""
        return sensor_px if sensor_px and self.is_scalable else self.recipe.scene_px

    def caveats(self, sensor_px: int | None = None) -> list[str]:
        """What must stand beside any of its scores."""
        return list(filter(None, (self.size_caveat(sensor_px or self.recipe.sensor_px), self.colour_caveat)))

    def size_caveat(self, sensor_px: int) -> str | None:
        """A decoder may have learned from the edges of its field, and then does not scale as the optics do."""
        trained_px = self.recipe.sensor_px
        if sensor_px == trained_px:
            return None
        return f"The decoder was trained at {trained_px} pixels, and may do far worse at {sensor_px}."

    @property
    def colour_caveat(self) -> str | None:
        if self.metalenses and self.recipe.colours == "rgb":
            return "The metalenses focus only blue, so green and red are inferred and not measured."
        return None

    @property
    def grating_summary(self) -> str:
        """What a camera around this grating needs."""
        grating = self.grating
        assert grating is not None
        rows, columns = grating.geometry.sensor_shape
        lines = ", ".join(f"{1000 * each:g}" for each in self.recipe.wavelengths_um)
        return (
            f"The grating needs light of {lines} nm in lines up to {self.recipe.bandwidth_nm:g} nm wide, a square "
            f"field stop of {grating.geometry.stop_px * grating.pitch_um / 1000:.3f} mm, two lenses of "
            f"{grating.focal_um / 1000:.2f} mm, and {columns}×{rows} pixels of {grating.pitch_um:g} µm."
        )

    def system(self, sensor_px: int | None = None) -> ImagingSystem:
        """Keep the result: it caches what does not depend on the scene."""
        if self.grating:
            if sensor_px not in (None, self.recipe.scene_px):
                raise InputError(
                    f"This grating was made for scenes of {self.recipe.scene_px} pixels. "
                    f"For another size, put sensor_px = {sensor_px} in its recipe and run `polarlab meta train`."
                )
            return GratingSystem(self.grating, self.recipe.bandwidth_nm)
        sampling, step_px = self.recipe.sampling, self.recipe.size_step_px
        mask = None if self.mask is None else self.mask.jones()
        system = System(sampling, self.recipe.wavelengths_um, self.distances_um, mask, self.metalenses)
        if sensor_px in (None, sampling.sensor_px):
            return system
        if not self.is_scalable:
            raise InputError(f"This design works only with the {sampling.sensor_px}-pixel sensor it was made for.")
        if not (sensor_px and 16 <= sensor_px <= MAX_SENSOR_PX and sensor_px % step_px == 0):
            raise InputError(f"The size must be a multiple of {step_px} from 16 to {MAX_SENSOR_PX}, not {sensor_px}.")
        scaled = sampling.scaled_to(sensor_px)
        return replace(system, sampling=scaled, distances_um=self.distances_um * scaled.mask_px / sampling.mask_px)

    def decode(self, images: Array) -> Floats:
        """Stokes values (batch, wavelengths, 4, scene, scene) from (batch, rows, columns) images."""
        images, recipe = np.asarray(images, np.float32), self.recipe
        if self.grating:
            return self._grating_decoder.decode(images)
        try:
            stokes = self._network.run("stokes", {"image": images})
        except (ImportError, MemoryError, GpuError):
            raise
        except Exception as error:  # The runtime's errors share no narrower base.
            raise self.decoder_fault() from error
        sides = images.shape[1:] if recipe.fold == 1 else (recipe.scene_px,) * 2
        fits = stokes.shape == (len(images), len(recipe.wavelengths_um), 4, *sides)
        if not fits or (not np.isfinite(stokes).all() and np.isfinite(images).all()):
            raise self.decoder_fault()
        if self.decoder_negates_s3:
            return stokes * np.array([1, 1, 1, -1], np.float32)[:, None, None]
        return stokes

    def denoised(self, stokes: Floats, noise_share: float = 1.0) -> Floats:
        """The step after `decode`, which is linear for a grating. A network has removed the noise already.

        `noise_share` is the variance of the sensor's noise over that of the recipe's.
        """
        return self._grating_decoder.denoised(stokes, noise_share) if self.grating else stokes

    def decoder_fault(self) -> InputError:
        return InputError(
            f"The decoder in {self.name} is damaged or was made for another design. "
            "Copy the file again, or make a new one with `polarlab meta train`."
        )

    @property
    def decoded_on(self) -> str:
        """What ran the decoder last: "cpu", or the GPU's provider and name."""
        return "cpu" if self.grating else self._network.device

    @cached_property
    def _grating_decoder(self) -> GratingDecoder:
        grating, recipe = self.grating, self.recipe
        assert grating is not None
        designed = grating.matrices(recipe.bandwidth_nm, grating.designed)
        matrices = self.calibration.matrices if self.calibration else designed
        # Measured matrices may be on any scale, and the recipe's noise is on that of the designed ones.
        gains = matrices[:, :, 0].sum(1) / designed[:, :, 0].sum(1)
        return GratingDecoder(grating, matrices, gains, recipe.bandwidth_nm, recipe.read_noise, recipe.full_well_e)

    @cached_property
    def _network(self) -> StoredNetwork:
        return StoredNetwork(self.decoder_onnx)
