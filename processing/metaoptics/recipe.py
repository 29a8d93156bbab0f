"""What to train: a small TOML file."""

from dataclasses import replace
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from polarlab.processing.files.metadata import Record
from polarlab.processing.metaoptics.jones import Gauge
from polarlab.processing.metaoptics.sampling import BLUE_UM, RGB_UM, Sampling
from polarlab.processing.metaoptics.system import Light

MaskKind = Literal["trained", "random", "none", "three-sector"]

SUB_IMAGE_GUARD_PX = 8


class Recipe(Record):
    version: Literal[1] = 1
    stage: Literal[1, 2] = 1
    """1 has refractive lenses, and 2 metalenses."""
    colours: Literal["mono", "rgb"] = "mono"
    mask: MaskKind = "trained"
    light: Light = "coherent"
    gauge: Gauge = "ex-real"

    sensor_px: int = Field(64, ge=16, le=1024)
    pitch_um: float = Field(8.0, gt=0, le=100)
    focal_mm: float | None = Field(None, gt=0, le=10_000)
    mask_px: int | None = Field(None, gt=0)
    grid_px: int | None = Field(None, gt=0)
    """These three follow from the others unless they are given."""
    cell_px: int = Field(2, ge=1, le=64)
    """The side of a mask cell, whose pillars are all alike."""

    start: Literal["diattenuator", "half-wave", "random"] = "diattenuator"
    """Where a trained mask begins: all of one such pillar, or as the random mask."""
    start_jitter: float = Field(1.0, ge=0, le=10)
    """Scatters the pillars of a uniform start. The paper's start, 0, learns more slowly."""

    read_noise: float = Field(0.002, ge=0, le=1)
    full_well_e: float = Field(20_000, gt=0)

    widths: tuple[Annotated[int, Field(ge=1, le=1024)], ...] = Field((16, 32, 64), min_length=1, max_length=5)
    dropout: float = Field(0.0, ge=0, lt=1)

    scenes: int = Field(2022, ge=20, le=100_000)
    """How many are generated, or cropped from `data`. They are split 85:10:5."""
    data: str | None = None
    """A folder of Stokes arrays, in place of generated scenes."""
    data_axes: str | None = None
    """Their axis order, such as "HWSC"."""
    library: str | None = None
    start_from: str | None = None
    """A design whose mask and network are the starting point."""

    steps: int = Field(4000, ge=1, le=100_000_000)
    batch: int = Field(4, ge=1, le=256)
    crop_px: int | None = Field(None, ge=16)
    """Train the network on random crops of the sensor image, which makes a large sensor affordable."""
    network_rate: float = Field(3e-3, gt=0, le=1)
    optics_rate: float = Field(1e-2, gt=0, le=1)
    l2_weight: float = Field(30.0, ge=0, le=1e6)
    """Of the squared error, beside the absolute one. At 1, training settles for S0 and never finds polarization."""
    validate_every: int = Field(500, ge=1)
    patience: int = Field(10, ge=1)
    """Training stops after this many validations without a new best."""
    seed: int = Field(0, ge=0)

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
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

    @property
    def wavelengths_um(self) -> tuple[float, ...]:
        return RGB_UM if self.colours == "rgb" else (BLUE_UM,)

    @property
    def fold(self) -> int:
        """The sensor is read as this many sub-images each way."""
        return 3 if self.mask == "three-sector" else 1

    @property
    def size_step_px(self) -> int:
        return self.fold << max(len(self.widths) - 1, 1)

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
