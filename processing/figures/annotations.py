"""What lies over a figure's panels: the magnified inset with its frames, and the scale bar."""

import math
from dataclasses import dataclass

from polarlab.processing.core.arrays import Bytes
from polarlab.processing.core.errors import InputError
from polarlab.processing.core.region import Region
from polarlab.processing.figures.views import Corner, FigureSettings
from polarlab.processing.lengths import scale_bar
from polarlab.processing.render.drawing import BLACK, WHITE, Bitmap, Block, Lettering, Part, framed
from polarlab.processing.render.legends import SMALL
from polarlab.processing.render.lettering import line_width

_CLEARANCE_EM, _FRAME_EM = 0.25, 0.08


@dataclass(frozen=True)
class Placing:
    """A `part` of an image, and the `place` where it lies on the page."""

    part: Region
    place: Region

    @property
    def scale(self) -> float:
        return self.place.width / self.part.width

    def on_page(self, region: Region) -> tuple[float, float, float, float]:
        across, down = self.scale, self.place.height / self.part.height
        x, y, width, height = region.relative_to(self.part)
        return self.place.x + x * across, self.place.y + y * down, width * across, height * down

    def in_image(self, x: float, y: float) -> tuple[int, int]:
        """The corner between pixels that is nearest to a point of the page."""
        part, place = self.part, self.place
        across, down = (x - place.x) / place.width, (y - place.y) / place.height
        return part.x + round(min(max(across, 0), 1) * part.width), part.y + round(min(max(down, 0), 1) * part.height)


def inset_placing(settings: FigureSettings, panel: Placing, em: float) -> Placing | None:
    if (part := settings.inset) is None:
        return None
    if not panel.part.contains(part):
        raise InputError(f"The inset {tuple(part)} lies outside what the panels show. Move it, or leave it out.")
    place = panel.place
    scale = settings.inset_share * min(place.width / part.width, place.height / part.height)
    if scale <= panel.scale:
        raise InputError("The inset would not magnify so large a part. Choose a smaller part, or a larger inset.")
    width, height = (max(round(side * scale), 1) for side in part[2:])
    corner = settings.inset_corner or _farthest_corner(panel.part, part)
    gap = min(round(_CLEARANCE_EM * em), min(place[2:]) // 10)
    x = place.x + (gap if corner.endswith("left") else place.width - width - gap)
    y = place.y + (gap if corner.startswith("top") else place.height - height - gap)
    return Placing(part, Region(x, y, width, height))


def _farthest_corner(whole: Region, part: Region) -> Corner:
    is_left, is_high = (2 * part[axis] + part[axis + 2] <= 2 * whole[axis] + whole[axis + 2] for axis in (0, 1))
    return Corner(f"{'bottom' if is_high else 'top'}-{'right' if is_left else 'left'}")


def inset_parts(panel: Placing, inset: Placing, pixels: Bytes, em: float) -> list[Part]:
    """Frames are white with a dark edge, so that they show on any picture."""
    line = max(round(_FRAME_EM * em), 1)

    def frame(x: float, y: float, width: float, height: float) -> list[Part]:
        edge, around = math.ceil(line / 2), Region(*map(round, (x, y, width, height))).grown(line)
        outer = around.grown(edge).intersection(panel.place)
        return [*framed(*outer, edge, BLACK), *framed(*outer.grown(-edge), line, WHITE)]

    return [*frame(*panel.on_page(inset.part)), Bitmap(*inset.place[:2], pixels), *frame(*inset.place)]


def scale_bar_parts(panel: Placing, inset: Placing | None, pixel_size_um: float | None, em: float) -> list[Part]:
    """In the corner that hides least of the inset and of the part that it magnifies."""
    length, words = scale_bar(panel.part.width, pixel_size_um)
    length, size, pad, place = length * panel.scale, SMALL * em, 0.2 * em, panel.place
    width, height = math.ceil(max(length, line_width(words, size)) + 2 * pad), math.ceil(1.55 * em)
    gap = round(_CLEARANCE_EM * em)
    xs, ys = (
        (place.x + gap, place.x + place.width - gap - width),
        (place.y + place.height - gap - height, place.y + gap),
    )
    boxes = [box for y in ys for x in xs if place.contains(box := Region(x, y, width, height))]
    if inset:
        marked = Region(*map(math.ceil, panel.on_page(inset.part))).grown(gap)
        free = (box for box in boxes if not box.intersection(inset.place.grown(gap)).area)
        boxes = sorted(free, key=lambda box: box.intersection(marked).area)
    if not boxes:
        raise InputError("The panels are too small for a scale bar. Use fewer columns, a smaller font or no bar.")
    box, middle = boxes[0], boxes[0].x + width / 2
    return [
        Block(*box, BLACK, 0.55),
        Lettering(middle, box.y + 0.88 * em, words, size, 0.5, WHITE),
        Block(middle - length / 2, box.y + 1.16 * em, length, 0.2 * em, WHITE),
    ]
