"""The lines under a figure that say what it shows, and how that was made."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from polarlab.processing.core.layout import Layout
from polarlab.processing.core.region import Region
from polarlab.processing.display import ColourMap
from polarlab.processing.figures.views import FigureSettings
from polarlab.processing.images.image import NO_METHOD
from polarlab.processing.images.provenance import Provenance
from polarlab.processing.products import ProductChoice

SEPARATOR = " · "

_SIMULATED = "SIMULATED DATA"
_LAST_DATE_S = 2**33


@dataclass(frozen=True)
class Captioner:
    settings: FigureSettings
    choices: Sequence[ProductChoice]
    layout: Layout
    tile_size: tuple[int, int]
    second: Provenance | None

    def lines(
        self,
        record: Provenance,
        notes: Sequence[str],
        timing: str = "",
        shorten: Callable[[str, str], str] | None = None,
    ) -> list[str]:
        """What and when; how the numbers were made; how they are shown; and what they are compared with.

        The mark of simulation and the `notes` that values rest on stay when the provenance is not printed.
        """
        if not self.settings.provenance:
            return [*[_SIMULATED] * record.simulated, *notes]
        frame, source = record.frame, record.source
        what = [_SIMULATED if record.simulated else "", source.name if source else frame.source if frame else ""]
        if timing:
            what.append(timing)
        elif frame and frame.time_s is not None and 0 <= frame.time_s < _LAST_DATE_S:
            what += [f"frame {frame.frame_id}", f"{datetime.fromtimestamp(frame.time_s, UTC):%Y-%m-%d %H:%M:%S} UTC"]
        elif record.source_frame:
            what.append(f"frame {record.source_frame}")
        if timing and shorten:
            # A long name gives way, so that the time and the mark of simulation stay whole.
            what[1] = shorten(what[1], SEPARATOR.join([what[0], "…", *what[2:]]))
        part = Region(*record.region)
        if crop := self.settings.crop:
            part = crop._replace(x=part.x + crop.x, y=part.y + crop.y)
        how = [
            f"Polarlab {record.polarlab_version}",
            *_making(record),
            frame.layout if frame else "",
            f"{part.width}×{part.height}" + f" from x {part.x}, y {part.y}" * any(part[:2]),
            f"SHA-256 {source.sha256[:12]}" if source else "",
        ]
        lines = [what, how, *self._showing(record, part.width / self.tile_size[0])]
        return [*(SEPARATOR.join(filter(None, parts)) for parts in lines), *notes]

    def _showing(self, record: Provenance, step: float) -> list[list[str]]:
        """`step` is the image's pixels to one of a panel's."""
        display = self.settings.display
        choices = [choice for choice in self.choices if not choice.record.needs_reference]
        legends = [choice.legend(display, self.layout) for choice in choices]
        of_all_colours = [
            choice.record
            for choice in choices
            if choice.colour is None and self.layout.colours == 3 and not choice.record.from_mosaic
        ]
        has_colour = any(product.in_colour for product in of_all_colours)
        greys = [legend for legend in legends if legend.colours is ColourMap.GREY]
        shown = [
            "mosaic averaged" if step > 1 and any(choice.record.from_mosaic for choice in choices) else "",
            "AoP counter-clockwise from right" if any(legend.is_wheel for legend in legends) else "",
            "polarization of R+G+B" if any(not product.in_colour for product in of_all_colours) else "",
            *{f"gamma {legend.gamma:g}": None for legend in greys},
            *(display.look_in_words(is_in_colour=has_colour) if greys else ()),
        ]
        if not self.second:
            return [shown]
        compared = [
            f"Differences are {record.method} minus {', '.join(filter(None, _making(self.second)))}",
            f"of means over {step:.2g} pixels square" if step > 1 else "",
            "each pixel's most different colour" if has_colour else "",
        ]
        return [shown, compared]


def _making(record: Provenance) -> list[str]:
    return [
        "not demosaiced" if record.method == NO_METHOD else record.method,
        "steadied" if record.settings.get("steady") else "",
        "merged exposures" if record.settings.get("hdr") else "",
        "denoised" if record.settings.get("noise") else "",
        "smoothed" if record.settings.get("keep_faint") is False else "",
        "calibrated" if record.calibration else "",
    ]
