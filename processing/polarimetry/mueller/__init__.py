"""Mueller imaging with two turning plates: the light passes a polarizer, a plate, the sample and a second plate.

Each name loads when it is first used.
"""

from typing import TYPE_CHECKING

from polarlab.processing.core.lazy import export_lazily

if TYPE_CHECKING:
    from polarlab.processing.polarimetry.mueller.air import calibrate_on_air as calibrate_on_air
    from polarlab.processing.polarimetry.mueller.angles import mueller_angles as mueller_angles
    from polarlab.processing.polarimetry.mueller.angles import require_determined as require_determined
    from polarlab.processing.polarimetry.mueller.decomposition import QUANTITIES as QUANTITIES
    from polarlab.processing.polarimetry.mueller.decomposition import Decomposition as Decomposition
    from polarlab.processing.polarimetry.mueller.decomposition import decompose as decompose
    from polarlab.processing.polarimetry.mueller.file import is_mueller_file as is_mueller_file
    from polarlab.processing.polarimetry.mueller.file import read_mueller as read_mueller
    from polarlab.processing.polarimetry.mueller.image import MuellerImage as MuellerImage
    from polarlab.processing.polarimetry.mueller.image import join_colours as join_colours
    from polarlab.processing.polarimetry.mueller.instrument import Instrument as Instrument
    from polarlab.processing.polarimetry.mueller.instrument import PlateOptics as PlateOptics
    from polarlab.processing.polarimetry.mueller.marks import MAX_ELEMENT_ERROR as MAX_ELEMENT_ERROR
    from polarlab.processing.polarimetry.mueller.marks import MuellerMark as MuellerMark
    from polarlab.processing.polarimetry.mueller.reduction import reduce_mueller as reduce_mueller
    from polarlab.processing.polarimetry.mueller.regions import MuellerRegion as MuellerRegion
    from polarlab.processing.polarimetry.mueller.regions import measure_mueller_region as measure_mueller_region
    from polarlab.processing.polarimetry.mueller.sheets import grid_sheet as grid_sheet
    from polarlab.processing.polarimetry.mueller.sheets import maps_sheet as maps_sheet

_NAMES_BY_MODULE = {
    "air": ("calibrate_on_air",),
    "angles": ("mueller_angles", "require_determined"),
    "decomposition": ("QUANTITIES", "Decomposition", "decompose"),
    "file": ("is_mueller_file", "read_mueller"),
    "image": ("MuellerImage", "join_colours"),
    "instrument": ("Instrument", "PlateOptics"),
    "marks": ("MAX_ELEMENT_ERROR", "MuellerMark"),
    "reduction": ("reduce_mueller",),
    "regions": ("MuellerRegion", "measure_mueller_region"),
    "sheets": ("grid_sheet", "maps_sheet"),
}
export_lazily(__name__, {name: module for module, names in _NAMES_BY_MODULE.items() for name in names})
