"""Numbers with uncertainties from parts of a frame."""

from polarlab.processing.measuring.averaging import FrameAverager
from polarlab.processing.measuring.region_file import RegionSet
from polarlab.processing.measuring.regions import (
    Profile,
    line_profile,
    measure,
    measure_parts,
    measure_region,
    measure_with_spread,
)
from polarlab.processing.measuring.shapes import Ellipse, Line, Polygon, Rectangle, Shape
from polarlab.processing.measuring.spread import RegionHistogram, RegionSpread
from polarlab.processing.measuring.statistics import RegionStatistics, marks_in_words

__all__ = [
    "Ellipse",
    "FrameAverager",
    "Line",
    "Polygon",
    "Profile",
    "Rectangle",
    "RegionHistogram",
    "RegionSet",
    "RegionSpread",
    "RegionStatistics",
    "Shape",
    "line_profile",
    "marks_in_words",
    "measure",
    "measure_parts",
    "measure_region",
    "measure_with_spread",
]
