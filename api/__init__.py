"""Polarlab for scripts and notebooks: `open` a file, `demosaic` a frame, then `measure` or `save` the image.

This folder installs as the package `polarlab` itself. Each name loads when it is first used.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from polarlab.processing.core.lazy import export_lazily

_NAMES_BY_MODULE = {
    "app.workflows.devices.search": ("find_devices",),
    "app.workflows.meta.calibrate": ("calibrate_metasurface",),
    "app.workflows.meta.decode": ("decode_metasurface",),
    "app.workflows.polarimetry.stokes": ("measure_stokes",),
    "app.workflows.polarimetry.mueller": ("measure_mueller",),
    "app.workflows.project.file": ("Project",),
    "devices": ("open_camera", "open_rotator", "open_wheel"),
    "drivers.discovery": ("Driver",),
    "drivers.errors": ("DeviceError",),
    "opening": ("open",),
    "processing": ("CancelledError", "InputError", "Invalid", "PolarImage", "PolarlabError", "RawFrame", "Region"),
    "processing.demosaic": ("Method", "demosaic"),
    "processing.figures": ("FigureSettings",),
    "processing.figures.compared": ("compare",),
    "processing.figures.single": ("picture", "product"),
    "processing.hdr": ("merge",),
    "processing.images.formats": ("Format",),
    "processing.measuring": (
        "Ellipse",
        "Line",
        "Polygon",
        "Rectangle",
        "RegionSet",
        "line_profile",
        "marks_in_words",
        "measure",
        "measure_with_spread",
    ),
    "processing.products": ("Product",),
    "processing.steady": ("Steadier", "steady"),
}
_MODULE_OF = {name: module for module, names in _NAMES_BY_MODULE.items() for name in names}

if TYPE_CHECKING:
    from polarlab.app.workflows.devices.search import find_devices as find_devices
    from polarlab.app.workflows.meta.calibrate import calibrate_metasurface as calibrate_metasurface
    from polarlab.app.workflows.meta.decode import decode_metasurface as decode_metasurface
    from polarlab.app.workflows.polarimetry.mueller import measure_mueller as measure_mueller
    from polarlab.app.workflows.polarimetry.stokes import measure_stokes as measure_stokes
    from polarlab.app.workflows.project.file import Project as Project
    from polarlab.devices import open_camera as open_camera
    from polarlab.devices import open_rotator as open_rotator
    from polarlab.devices import open_wheel as open_wheel
    from polarlab.drivers.discovery import Driver as Driver
    from polarlab.drivers.errors import DeviceError as DeviceError
    from polarlab.opening import open as open
    from polarlab.processing import CancelledError as CancelledError
    from polarlab.processing import InputError as InputError
    from polarlab.processing import Invalid as Invalid
    from polarlab.processing import PolarImage as PolarImage
    from polarlab.processing import PolarlabError as PolarlabError
    from polarlab.processing import RawFrame as RawFrame
    from polarlab.processing import Region as Region
    from polarlab.processing.demosaic import Method as Method
    from polarlab.processing.demosaic import demosaic as demosaic
    from polarlab.processing.figures import FigureSettings as FigureSettings
    from polarlab.processing.figures.compared import compare as compare
    from polarlab.processing.figures.single import picture as picture
    from polarlab.processing.figures.single import product as product
    from polarlab.processing.hdr import merge as merge
    from polarlab.processing.images.formats import Format as Format
    from polarlab.processing.measuring import Ellipse as Ellipse
    from polarlab.processing.measuring import Line as Line
    from polarlab.processing.measuring import Polygon as Polygon
    from polarlab.processing.measuring import Rectangle as Rectangle
    from polarlab.processing.measuring import RegionSet as RegionSet
    from polarlab.processing.measuring import line_profile as line_profile
    from polarlab.processing.measuring import marks_in_words as marks_in_words
    from polarlab.processing.measuring import measure as measure
    from polarlab.processing.measuring import measure_with_spread as measure_with_spread
    from polarlab.processing.products import Product as Product
    from polarlab.processing.steady import Steadier as Steadier
    from polarlab.processing.steady import steady as steady

    __version__: str
else:
    export_lazily(__name__, _MODULE_OF)

    def __getattr__(name: str) -> object:
        if name != "__version__":
            raise AttributeError(name)
        return import_module("importlib.metadata").version("polarlab")

    def __dir__() -> list[str]:
        return ["__version__", *_MODULE_OF]
