"""What to export, and how."""

import math
import re
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

from polarlab.app.workflows.calibration.store import Choice, load_calibration
from polarlab.app.workflows.methods import require_denoiser, require_runnable
from polarlab.processing.core.errors import InputError
from polarlab.processing.core.layout import EVERY_PRODUCT
from polarlab.processing.core.words import in_words
from polarlab.processing.demosaic import DENOISING_METHODS, LEARNED_METHODS, METHODS, admm_preset, best_method
from polarlab.processing.demosaic.model import Model, load_model
from polarlab.processing.display import DisplaySettings
from polarlab.processing.figures import FigureSettings
from polarlab.processing.figures.picture import PictureSettings
from polarlab.processing.files.formats.import_preset import ImportPreset
from polarlab.processing.images.formats import FORMATS, output_formats, output_named
from polarlab.processing.images.products import DEFAULT_PRODUCTS, choose_products
from polarlab.processing.images.provenance import Provenance
from polarlab.processing.images.slimming.options import SizeOptions
from polarlab.processing.noise import Noise, NoiseLevel
from polarlab.processing.products import missing_reference
from polarlab.processing.products.maps import MapSource

_RANGE = re.compile(r"(\d{0,12}):(\d{0,12})(?::(\d{0,12}))?")


@dataclass(frozen=True)
class FrameRange:
    """As a Python slice: counted from 0, and without `stop`."""

    start: int = 0
    stop: int | None = None
    step: int = 1

    def __post_init__(self) -> None:
        if self.start < 0 or self.step < 1 or (self.stop is not None and self.stop <= self.start):
            raise InputError(f"The range {self} holds no frame. Write START:STOP, such as 0:10 for the first ten.")

    def __str__(self) -> str:
        return f"{self.start}:{'' if self.stop is None else self.stop}" + (f":{self.step}" if self.step != 1 else "")

    @classmethod
    def parse(cls, text: str) -> Self:
        """`7`, `10:50`, `10:`, `:50` or `::5`."""
        bare = re.sub(r"\s*:\s*", ":", text.strip())
        if bare.isdecimal() and len(bare) <= 12:
            return cls(int(bare), int(bare) + 1)
        if not (match := _RANGE.fullmatch(bare)):
            raise InputError(f"{text!r} is not a range of frames. Write START:STOP, such as 0:10 for the first ten.")
        return cls(int(match[1] or 0), int(match[2]) if match[2] else None, int(match[3] or 1))

    def within(self, count: int) -> range:
        return range(count)[self.start : self.stop : self.step]


def reference_title(view: str) -> str | None:
    """Of the first product in a view that needs a reference."""
    products = (choice.record for row in FigureSettings(view).grid(EVERY_PRODUCT) for choice in row)
    return next((product.title for product in products if product.needs_reference), None)


@dataclass(frozen=True)
class ExportSettings:
    """Raises `InputError` for a choice that does not exist."""

    formats: tuple[str, ...] = ("npz",)
    products: tuple[str, ...] = DEFAULT_PRODUCTS
    """For the numeric formats."""
    views: tuple[str, ...] = ()
    """Each gets a figure or video of its own. With none, the view of `figure` is used, or for plain pictures S0."""
    figure: FigureSettings = field(default_factory=FigureSettings)
    fps: float | None = None
    """Of videos. None plays a recording at its own speed."""
    frames: FrameRange | None = None
    method: str = ""
    """Left empty, it becomes the best one that the model and the preset allow."""
    preset: str = "default"
    model: Path | None = None
    calibration: Choice = "stored"
    importing: ImportPreset = field(default_factory=ImportPreset)
    overwrite: bool = False
    noise: Noise = "auto"
    smooth: bool = False
    """Let `admm` and `neural` smooth more, which shrinks small patches of faint polarization."""
    keep_specks: bool = False
    """Only mark the samples that look hot or dead, since they may be stars or other points of light."""
    afresh: bool | None = None
    """Whether an export that holds its mosaic is demosaiced again. By default, if any choice about that is stated."""
    compare: str | None = None
    """A second method, which pictures show beside the first, with their difference."""
    steady: bool = False
    """Average each frame with those before it, wherever the scene is still."""
    compress: bool = False
    half: bool = False
    binning: int = 1
    """These three shrink the numeric formats, as `SizeOptions` says."""
    bits: int = 8
    marks: bool | None = None
    """These two are those of `PictureSettings`, for the format `picture`."""
    photograph_display: DisplaySettings | None = None
    """For the photographs among plain pictures, in place of the display of `figure`."""
    experiment: MapSource | None = None
    """For the views that need a reference."""

    def __post_init__(self) -> None:
        if not self.formats:
            raise InputError(f"No format is chosen. Choose from: {', '.join(output_formats())}.")
        object.__setattr__(self, "formats", tuple(dict.fromkeys(output_named(name).name for name in self.formats)))
        is_plain = [name for name in self.formats if FORMATS[name].is_picture] == ["picture"]
        usual = "s0" if is_plain and self.figure.view == FigureSettings.view else self.figure.view
        views = [FigureSettings(view).view for view in self.views or (usual,)]
        object.__setattr__(self, "products", choose_products(self.products))
        object.__setattr__(self, "views", tuple(dict.fromkeys(views)))
        if self.needs_reference and not (self.experiment and self.experiment.products):
            raise InputError(missing_reference(next(filter(None, map(reference_title, self.views)))))
        PictureSettings(bits=self.bits)  # Checks the bits.
        if self.compare and "picture" in self.formats:
            raise InputError("A plain picture shows one method. For --compare, choose --format figure.")
        if self.size.stated:
            for name in [name for name in self.formats if FORMATS[name].is_numeric] or self.formats:
                FORMATS[name].require_fit(self.size, self.products)
        if self.afresh is None:
            is_stated = (
                bool(self.method or self.compare or self.model or self.smooth or self.keep_specks or self.steady)
                or self.preset != "default"
                or self.noise != "auto"
            )
            object.__setattr__(self, "afresh", is_stated)
        model = None if self.model is None else load_model(self.model)
        object.__setattr__(self, "method", self.method or best_method(model, self.preset))
        admm_preset(self.preset)
        chosen = [METHODS.require(name) for name in self.methods]
        if self.compare == self.method:
            raise InputError(f"The first method is {self.method} too. Compare it with another, or state a --method.")
        if self.compare and not self.has_pictures:
            raise InputError("--compare shows two methods in a picture. Add --format figure or --format mp4.")
        if self.preset != "default" and not any(each.takes_presets for each in chosen):
            raise InputError(f"The preset {self.preset!r} belongs to admm, not {self.method}. Drop one of the two.")
        if self.fps is not None and not (math.isfinite(self.fps) and self.fps > 0):
            raise InputError(f"A video cannot play at {self.fps} frames a second. Choose a number above 0.")
        if model is not None:
            for name in self.methods:
                require_runnable(name, model, str(self.model))
        require_denoiser(self.methods, self.noise)
        if self.smooth and not any(each.denoises for each in chosen):
            smoothing = in_words(DENOISING_METHODS, "and")
            raise InputError(f"Only {smoothing} can smooth more, not {self.method}. Leave --smooth out.")
        if isinstance(self.calibration, Path):
            load_calibration(self.calibration)

    @property
    def needs_reference(self) -> bool:
        return self.has_pictures and any(map(reference_title, self.views))

    @property
    def methods(self) -> tuple[str, ...]:
        return (self.method,) if self.compare is None else (self.method, self.compare)

    @property
    def size(self) -> SizeOptions:
        return SizeOptions(self.compress, self.half, self.binning)

    @property
    def has_numbers(self) -> bool:
        return any(FORMATS[name].is_numeric for name in self.formats)

    @property
    def has_pictures(self) -> bool:
        return any(FORMATS[name].is_picture for name in self.formats)

    def like(self, made: Provenance) -> Self:
        """With the method and its settings that an export was made with."""
        noise = made.settings.get("noise")
        preset = made.request.get("preset") if METHODS.require(made.method).takes_presets else None
        return replace(
            self,
            method=made.method,
            preset=preset or "default",
            smooth=made.method in DENOISING_METHODS and not made.settings.get("keep_faint"),
            keep_specks=made.settings.get("mend_defects") is False,
            noise=(NoiseLevel(**noise) if noise else None) if made.method in DENOISING_METHODS else "auto",
        )

    def loaded_model(self) -> Model | None:
        """None for the methods that learn nothing."""
        return load_model(self.model) if any(name in LEARNED_METHODS for name in self.methods) else None
