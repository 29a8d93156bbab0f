"""From a file's stored images to raw frames."""

import logging
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from polarlab.processing.core.arrays import Array
from polarlab.processing.core.errors import InputError
from polarlab.processing.core.frames import RawFrame
from polarlab.processing.core.layout import Layout
from polarlab.processing.files.evidence import form_of, require_layout_fits, sensor_of, veto_unless
from polarlab.processing.files.evidence.form import may_be_three_angles
from polarlab.processing.files.formats.depth import may_be_dark_and_left_aligned, require_within_white
from polarlab.processing.files.formats.import_preset import ImportPreset
from polarlab.processing.files.formats.raw_tiff import RawHeader, parse_header
from polarlab.processing.files.stored import Levels, levels_of, require_colour_order, upright_frame
from polarlab.processing.storage.decoding import Stack, StoredMosaic, require_intensities, single_plane

_OTHER_FORMS = {
    "angles": "Its pages are whole images, one for each angle. State those with --angles, in the file's order.",
    "interleaved": "Its channels are whole images, one for each angle. State those with --angles, in the file's order.",
    "tiles": "It holds four whole images as tiles. State their angles with --tiles, row by row.",
}
_LAYOUT_ADVICE = {
    "colour": "Its samples show colour: for an uncropped Sony sensor, state --layout imx250myr.",
    "mono": "Its samples show no colour: for an uncropped Sony sensor, state --layout imx250mzr.",
    None: "State it with --layout: imx250myr (colour) or imx250mzr (mono).",
}
_MAY_BE_WHOLE = (
    "If it is a polarization camera's mosaic, state --layout imx250myr (colour) or imx250mzr (mono). Whole images "
    "behind a polarizer take no layout: put each one's angle in its name, or give pages theirs with --angles."
)
_log = logging.getLogger(__name__)


class LayoutNeededError(InputError):
    """The file does not say its layout, so the user must."""


def require_stated_black(header: RawHeader, preset: ImportPreset) -> None:
    """For a snapshot that was edited: the editor may have subtracted its black level, or left it in."""
    if header.frame.black_level and preset.black_level is None:
        raise InputError(
            f"This snapshot had a black level of {header.frame.black_level:g}, and was edited or damaged since. "
            "Use the original, or state the present one with --black-level."
        )


class Mosaics:
    """A file's images, all on one scale, so that a dark frame of a stack is not taken for one of fewer bits."""

    def __init__(self, path: Path, stack: Stack, preset: ImportPreset) -> None:
        self._path, self._stack, self._preset = path, stack, preset
        self._levels: dict[tuple[object, ...], Levels] = {}
        self._is_checked = False
        self.followed: set[str] = set(stack.followed)
        """The preset's keys that were acted on, although the frames may not show it."""

    def frame(self, index: int) -> RawFrame:
        layout, stored = self._preset.parsed_layout, self._stack.read(index)
        require_intensities(stored.pixels)
        pixels = self._plane(stored)
        header = parse_header(stored.description)
        if header and header.describes(pixels):
            return upright_frame(header.frame.frame_with(pixels, header.history), stored.orientation)
        if layout is None and header:
            raise LayoutNeededError(
                f"This {header.frame.layout} snapshot was edited or damaged after it was saved. "
                "Use the original, or state the present layout with --layout."
            )
        if layout is None:
            form = self._form(index, stored)
            advice = _LAYOUT_ADVICE[sensor_of(pixels)] if form == "mosaics" else _OTHER_FORMS.get(form, _MAY_BE_WHOLE)
            raise LayoutNeededError(f"The file does not say its layout. {advice}")
        if header:
            require_stated_black(header, self._preset)
        witnesses = [] if self._is_checked else self._witnesses(index, stored)
        if witnesses and layout.is_polarized:
            with veto_unless(self._preset.insist):
                self._require_mosaics(index, stored, witnesses, layout)
            if stored.cfa and stored.cfa != "mono":
                require_colour_order(layout, stored.cfa, "The file")
        self._is_checked = True
        levels = self.levels(index, stored, witnesses)
        self.followed.add("layout")
        frame = RawFrame(
            levels.linear(pixels),
            layout,
            levels.white,
            levels.black,
            frame_id=index,
            pixel_format=stored.pixel_format,
            source=self._path.name,
            simulated=bool(header and header.frame.simulated),
            insisted=self._preset.insist,
        )
        return upright_frame(frame, stored.orientation)

    def levels(self, index: int, stored: StoredMosaic, witnesses: list[Array] | None = None) -> Levels:
        preset, kind = self._preset, _kind(stored)
        if kind not in self._levels:
            witnesses = witnesses or self._witnesses(index, stored)
            evidence = np.concatenate(witnesses) if len(witnesses) > 1 else witnesses[0]
            levels = self._levels[kind] = levels_of(evidence, stored, preset)
            is_guessed = preset.bits and not (preset.alignment or stored.bits or stored.white_level)
            if is_guessed and may_be_dark_and_left_aligned(evidence, levels.white):
                _log.warning(
                    "%s: Read as %s bits aligned right, but its low bits are empty. "
                    "If it is a dark frame aligned left, add --alignment left or use --bits 16.",
                    self._path,
                    preset.bits,
                )
            if levels.gamma and not stored.black_level:
                self.followed.add("black_level")
        if self._stack.count > 1:
            require_within_white(stored, self._levels[kind].white, index, preset)
        return self._levels[kind]

    def _plane(self, stored: StoredMosaic) -> Array:
        parts = "they" if stored.pixels.shape[2] > 3 else "its pages" if self._stack.count >= 3 else ""
        advice = parts and f"If {parts} are a polarizer's angles, state those with --angles."
        return single_plane(stored.pixels, stored.advice or advice)

    def _form(self, index: int, stored: StoredMosaic) -> str:
        """What the file plainly holds, or nothing."""
        stack = self._stack
        with suppress(Exception):  # A damaged page is reported when it is asked for.
            return form_of(replace(stack, read=lambda other: stored if other == index else stack.read(other))) or ""
        return ""

    def _require_mosaics(self, index: int, stored: StoredMosaic, witnesses: list[Array], layout: Layout) -> None:
        form = self._form(index, stored)
        if advice := _OTHER_FORMS.get(form):
            raise InputError(f"It is no mosaic, so leave out --layout. {advice}")
        if not form and self._stack.count == len(witnesses) == 3 and may_be_three_angles(witnesses):
            _log.warning(
                "%s: Its three frames differ in brightness, and none shows a mosaic's pattern. If they are whole "
                "images behind a polarizer, these numbers are wrong: replace --layout by --angles.",
                self._path,
            )
        for planes in witnesses:
            require_layout_fits(planes[..., 0], layout)

    def _witnesses(self, index: int, stored: StoredMosaic) -> list[Array]:
        """The first, middle and last frames decide, so the order of reading makes no difference."""
        count, found = self._stack.count, []
        for other in sorted({0, count // 2, count - 1}):
            with suppress(Exception):  # A damaged frame is reported when it is asked for.
                each = stored if other == index else self._stack.read(other)
                require_intensities(each.pixels)
                if _kind(each) == _kind(stored):
                    found.append(each.pixels)
        return found or [stored.pixels]


def _kind(stored: StoredMosaic) -> tuple[object, ...]:
    samples = stored.pixels.dtype, stored.pixels.shape
    return *samples, stored.bits, stored.white_level, stored.black_level, stored.gamma
