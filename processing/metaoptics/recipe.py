"""What to train: a small TOML file."""

from dataclasses import replace
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from polarlab.processing.metaoptics.grating.geometry import GratingGeometry, plan_geometry
from polarlab.processing.metaoptics.optics.jones import Gauge
from polarlab.processing.metaoptics.optics.sampling import BLUE_UM, RGB_UM, Sampling
from polarlab.processing.metaoptics.system import Coherence
from polarlab.processing.storage.metadata import FileRecord, Record

MaskKind = Literal["trained", "random", "none", "three-sector", "grating"]

SUB_IMAGE_GUARD_PX = 8
MAX_BANDWIDTH_NM = 30.0

_F_NUMBER = 9.0
_GRATING_KEYS = ("bandwidth_nm", "wavelengths_nm", "f_number", "cell_pillars")
_SHARED_KEYS = (
    *("version", "stage", "colours", "mask", "light", "gauge", "sensor_px", "pitch_um", "width_error_nm"),
    *("read_noise", "full_well_e", "scenes", "data", "data_axes", "library", "seed"),
)

_VERSION_2_DEFAULTS = {
    "sensor_px": 256,
    "cell_px": 8,
    "start": "half-wave",
    "width_error_nm": 10.0,
    "decoder": "gated",
    "widths": (32, 48, 64, 64),
    "scenes": 1000,
    "variation": "full",
    "loss": "mse",
    "optimizer": "muon",
    "network_rate": 0.002,
    "optics_rate": 0.02,
    "steps": 15_500,
    "validate_every": 1550,
    "tile_share": 0.7,
}


class Recipe(Record):
    version: Literal[1, 2] = 1
    """It chooses the defaults. Those of 1, which stand here, are the paper's method at a small size."""
    stage: Literal[1, 2] = 1
    """1 has refractive lenses, and 2 metalenses."""
    colours: Literal["mono", "rgb"] = "mono"
    mask: MaskKind = "trained"
    light: Coherence = "coherent"
    gauge: Gauge = "ex-real"

    sensor_px: int = Field(64, ge=16, le=1024)
    """A grating's sensor holds several images, each of this side."""
    pitch_um: float = Field(8.0, gt=0, le=100)
    focal_mm: float | None = Field(None, gt=0, le=10_000)
    mask_px: int | None = Field(None, gt=0)
    grid_px: int | None = Field(None, gt=0)
    """These three follow from the others unless they are given."""
    cell_px: int = Field(2, ge=1, le=64)
    """The side of a mask cell, whose pillars are all alike."""

    bandwidth_nm: float = Field(0.0, ge=0, le=MAX_BANDWIDTH_NM)
    """The full width at half height of each line. It and the next three are for gratings."""
    wavelengths_nm: tuple[Annotated[float, Field(ge=10, le=100_000)], ...] | None = None
    f_number: float | None = Field(None, ge=2, le=100)
    """The focal length over the side of the square pupil."""
    cell_pillars: int = Field(2, ge=1, le=16)
    """How many like pillars lie along the shorter side of a cell."""

    start: Literal["diattenuator", "half-wave", "random"] = "diattenuator"
    """Where a trained mask begins: all of one such pillar, or as the random mask."""
    start_jitter: float = Field(1.0, ge=0, le=10)
    """Scatters the pillars of a uniform start. The paper's start, 0, learns more slowly."""
    width_error_nm: float = Field(0.0, ge=0, le=30)
    """At each step, all pillars are wider or narrower by a random amount up to this."""

    read_noise: float = Field(0.002, ge=0, le=1)
    full_well_e: float = Field(20_000, gt=0)

    decoder: Literal["paper", "gated"] = "paper"
    widths: tuple[Annotated[int, Field(ge=1, le=1024)], ...] = Field((16, 32, 64), min_length=1, max_length=5)
    dropout: float = Field(0.0, ge=0, lt=1)

    scenes: int = Field(2022, ge=20, le=100_000)
    """How many are generated, or cropped from `data`. They are split 85:10:5."""
    data: str | None = None
    """A folder of Stokes arrays, in place of generated scenes."""
    data_axes: str | None = None
    """Their axis order, such as "HWSC"."""
    variation: Literal["none", "full"] = "none"
    """Training scenes are shifted, mirrored, dimmed, turned on the Poincaré sphere, and often lit all around."""
    library: str | None = None
    start_from: str | None = None
    """A design whose mask and network are the starting point."""

    steps: int = Field(4000, ge=1, le=100_000_000)
    tile_share: float = Field(0.0, ge=0, lt=1)
    """This share of the steps comes first, and sees periodic tiles of half the sensor's side through ideal lenses."""
    batch: int = Field(4, ge=1, le=256)
    crop_px: int | None = Field(None, ge=16)
    """Train the network on random crops of the sensor image, which makes a large sensor affordable."""
    loss: Literal["paper", "mse"] = "paper"
    optimizer: Literal["adam", "muon"] = "adam"
    network_rate: float = Field(3e-3, gt=0, le=1)
    optics_rate: float = Field(1e-2, gt=0, le=1)
    l2_weight: float = Field(30.0, ge=0, le=1e6)
    """Of the squared error, beside the absolute one. At 1, training settles for S0 and never finds polarization."""
    validate_every: int = Field(500, ge=1)
    patience: int = Field(10, ge=1)
    """Training stops after this many validations without a new best."""
    seed: int = Field(0, ge=0)

    @model_validator(mode="before")
    @classmethod
    def _with_defaults(cls, values: Any) -> Any:
        if isinstance(values, dict) and values.get("mask") == "grating":
            lines = values.get("wavelengths_nm")
            is_rgb = values.get("colours") == "rgb" or (isinstance(lines, list | tuple) and len(lines) == 3)
            own = {"colours": "rgb", "bandwidth_nm": 0.5} if is_rgb else {"bandwidth_nm": 1.5}
            return _VERSION_2_DEFAULTS | {"version": 2, "light": "incoherent"} | own | values
        if not isinstance(values, dict) or values.get("version") != 2:
            return values
        # A design that is started from has its pillars already, and is only refined.
        refining = {"tile_share": 0.0} if values.get("start_from") else {}
        return _VERSION_2_DEFAULTS | refining | values

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        if self.mask == "grating":
            self._require_working_grating()
            return self
        for key in _GRATING_KEYS:
            if getattr(self, key) != Recipe.model_fields[key].default:
                raise ValueError(f'{key} needs mask = "grating"')
        if self.fold > 1 and (self.decoder, self.variation, self.tile_share) != ("paper", "none", 0):
            raise ValueError("the three-sector mask needs the defaults of version = 1")
        if self.tile_share and self.sensor_px % max(2 * self.size_step_px, 16):
            raise ValueError(f"sensor_px must be a multiple of {max(2 * self.size_step_px, 16)}, or tile_share 0")
        if self.dropout and self.decoder == "gated":
            raise ValueError('dropout needs decoder = "paper"')
        if self.mask == "three-sector" and (self.light, self.colours, self.stage) != ("incoherent", "mono", 1):
            raise ValueError('the three-sector mask needs light = "incoherent", colours = "mono" and stage = 1')
        if self.sensor_px % self.size_step_px:
            raise ValueError(f"sensor_px must be a multiple of {self.size_step_px} for this mask and these widths")
        if self.crop_px and (self.fold > 1 or self.crop_px > self.sensor_px or self.crop_px % self.size_step_px):
            raise ValueError(f"crop_px must be a multiple of {self.size_step_px} up to sensor_px, with no sub-images")
        if self.scene_px < 16:
            raise ValueError("six sub-images need a sensor_px of at least 72")
        self.sampling.require_working(self.wavelengths_um)
        return self

    def _require_working_grating(self) -> None:
        for key, field in Recipe.model_fields.items():
            is_given = getattr(self, key) != _VERSION_2_DEFAULTS.get(key, field.default)
            if is_given and key not in _GRATING_KEYS + _SHARED_KEYS:
                raise ValueError(f"{key} has no effect on a grating, so leave it out")
        if (self.light, self.stage) != ("incoherent", 1):
            raise ValueError('a grating needs light = "incoherent" and stage = 1')
        if self.wavelengths_nm is not None and len(self.wavelengths_nm) != (3 if self.colours == "rgb" else 1):
            raise ValueError('wavelengths_nm needs one value for colours = "mono", or three for "rgb"')
        if self.sensor_px % 2:
            raise ValueError("sensor_px must be even")
        if not 2 <= self.pupil_f_number <= self.pitch_um / max(self.wavelengths_um):
            raise ValueError(
                "the pupil would cut off the scene's fine detail, so use an f_number from 2 up to pitch_um over the "
                f"longest wavelength, or a pitch_um of {(self.f_number or 2.6) * max(self.wavelengths_um):.3g} or more"
            )
        plan_geometry(self.sensor_px, self.wavelengths_um, self.cell_pillars)

    @property
    def geometry(self) -> GratingGeometry:
        return plan_geometry(self.sensor_px, self.wavelengths_um, self.cell_pillars)

    @property
    def pupil_f_number(self) -> float:
        return self.f_number or min(_F_NUMBER, self.pitch_um / (1.25 * max(self.wavelengths_um)))

    @property
    def wavelengths_um(self) -> tuple[float, ...]:
        if self.wavelengths_nm:
            return tuple(round(each / 1000, 9) for each in sorted(self.wavelengths_nm))
        return RGB_UM if self.colours == "rgb" else (BLUE_UM,)

    @property
    def fold(self) -> int:
        """The sensor is read as this many sub-images each way."""
        return 3 if self.mask == "three-sector" else 1

    @property
    def size_step_px(self) -> int:
        return self.fold << max(len(self.widths) - (self.decoder == "paper"), 1)

    @property
    def tile_steps(self) -> int:
        return int(self.tile_share * self.steps)

    @property
    def scene_px(self) -> int:
        return self.sensor_px if self.fold == 1 else self.sensor_px // self.fold - SUB_IMAGE_GUARD_PX

    @property
    def sampling(self) -> Sampling:
        focal_um = self.focal_mm and 1000 * self.focal_mm
        working = Sampling.working(self.sensor_px, self.wavelengths_um, self.pitch_um, focal_um)
        cells = -(-working.mask_px // self.cell_px)
        # An odd count puts one cell, not the corner of four, at zero frequency. The mask itself must be even.
        cells = cells | 1 if self.cell_px % 2 == 0 else cells + cells % 2
        return replace(working, mask_px=self.mask_px or cells * self.cell_px, grid_px=self.grid_px or working.grid_px)

    @property
    def mask_cells(self) -> int:
        return max(self.sampling.mask_px // self.cell_px, 1)


class CheckpointHeader(FileRecord):
    """How far a recipe's training has come."""

    format: Literal["polarlab-checkpoint"] = "polarlab-checkpoint"
    version: Literal[1, 2] = 2
    recipe: Recipe
    step: int
    history: list[tuple[int, float, float]]
    recent_losses: list[float]
