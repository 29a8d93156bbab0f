"""The record of a file format, and the registry of them. It lies below `files` so that an image can save itself."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from polarlab.processing.core.errors import InputError
from polarlab.processing.core.registry import Entry, Registry
from polarlab.processing.core.words import in_words

if TYPE_CHECKING:
    from polarlab.processing.core.arrays import Array
    from polarlab.processing.core.frames import RawFrame
    from polarlab.processing.images.export_frame import ExportFrame, ExportReader
    from polarlab.processing.images.slimming.options import SizeOptions
    from polarlab.processing.storage.decoding import Stack


@dataclass(frozen=True, kw_only=True)
class Format(Entry):
    """Most formats need only `suffixes`, and `write` or `read_mosaic`."""

    suffixes: tuple[str, ...]
    """In lower case, with the dot. Outputs get the first."""
    help: str = ""
    """A few words, where the title is not enough."""
    aliases: tuple[str, ...] = ()
    """Other names that `--format` accepts."""

    signatures: tuple[bytes, ...] = ()
    """What its raw files begin with. Without any, the suffix alone decides."""
    read_mosaic: Callable[[Path], Array | RawFrame] | None = None
    """A file's one mosaic: (H, W) samples whose layout the user states, or a frame that knows its own."""
    open_frames: Callable[[Path, Any], Stack] | None = None
    """In place of `read_mosaic`, for files of many frames. It is also given the `ImportPreset`."""
    list_arrays: Callable[[Path, ExitStack], Mapping[str, Any]] | None = None
    """In place of `open_frames`, for a container: each `StoredArray` by name. What needs closing goes to the stack."""
    is_headerless: bool = False
    """The file is bare samples, whose size and packing the user states."""

    write: Callable[[Path, ExportFrame], None] | None = None
    """Writes one frame to a temporary path, which gets its name once it is whole.

    Without a `reader`, a batch knows its finished outputs if they hold `frame.provenance.to_json()` as plain text.
    """
    write_stack: Callable[[Path], AbstractContextManager[Callable[[ExportFrame], None]]] | None = None
    """In place of `write`, for a range of frames in one file. It yields the function that appends one."""
    write_files: Callable[[Path, ExportFrame, bool], None] | None = None
    """In place of `write`, for an output of several files. It is told whether to overwrite, and renames them itself."""
    other_files: Callable[[Path], Iterable[Path]] = lambda _: ()
    """Those that `write_files` put beside the named one."""
    compresses: bool = False
    """Whether it can follow an `ExportFrame`'s `compression`."""
    takes_strips: bool = False
    """Whether each of an `ExportFrame`'s strips goes straight to its place in the file, at least uncompressed."""
    holds_half: bool = False
    """Whether it stores half floats as they are."""

    reader: Callable[[Path, ExitStack], ExportReader] | None = None
    """Opens an export. Whatever needs closing is handed to the stack."""
    read_stokes: Callable[[Path], list[Array]] | None = None
    """S0, S1 and S2 of a file that another program wrote."""
    has_own_checksums: bool = False
    """Its reader finds damage even where the provenance has no checksums."""
    shares_suffix: bool = False
    """Other inputs end the same way, so a damaged file may be no export."""

    draw: Callable[..., None] | None = None
    """For a picture of one frame. It is called as `write_figure` is."""
    draw_video: Callable[..., AbstractContextManager[Any]] | None = None
    """It is called as `mp4_writer` is."""

    is_cut_off: Callable[[Path], bool] = lambda _: False
    """Whether an output has lost its end, where reading its provenance would not show that."""
    value_bytes: int | None = None
    """For estimates: what each number takes, unless that is the size of its type."""
    picture_bytes: int = 0
    """For estimates: roughly what a picture of one frame takes."""

    def __post_init__(self) -> None:
        if not (self.suffixes and all(re.fullmatch(r"(\.[a-z0-9_+-]+)+", suffix) for suffix in self.suffixes)):
            raise ValueError(f"suffixes must be like ('.tif', '.tiff'), not {self.suffixes!r}")
        if self.is_numeric and self.is_picture:
            raise ValueError("a format writes numbers or draws pictures, not both")

    @property
    def suffix(self) -> str:
        return self.suffixes[0]

    @property
    def is_raw(self) -> bool:
        return bool(self.read_mosaic or self.open_frames or self.list_arrays or self.is_headerless)

    @property
    def is_numeric(self) -> bool:
        return bool(self.write or self.write_stack or self.write_files)

    @property
    def is_picture(self) -> bool:
        return bool(self.draw or self.draw_video)

    @property
    def is_video(self) -> bool:
        return self.draw_video is not None

    @property
    def stacks(self) -> bool:
        """Whether a range of frames goes into one file. Otherwise each frame has a numbered file."""
        return bool(self.write_stack or self.draw_video)

    def require_fit(self, size: SizeOptions, products: Sequence[str]) -> None:
        if size.stated and not self.is_numeric:
            raise InputError("Compression, half precision and binning are for numbers. Leave them out of a picture.")
        if size.binning > 1 and "raw" in products:
            raise InputError("Binning a raw mosaic would mix its angles. Leave raw out, or export it on its own.")
        if size.half and tuple(products) == ("raw",):
            raise InputError("Raw samples keep their own type. Leave half precision out, or add other products.")
        if size.half and "channels" in products and "stokes" not in products:
            raise InputError(
                "Channels in half precision are too coarse to give weak polarization. "
                "Add stokes to the products, or leave half precision out."
            )
        if size.compress:
            _require(self, "be compressed", lambda each: each.compresses)
        if size.half:
            _require(self, "hold half precision", lambda each: each.holds_half)

    def matches(self, path: Path) -> bool:
        return path.name.lower().endswith(self.suffixes)

    def stem_of(self, path: Path) -> str:
        """`clip.ome.tif` has the stem `clip`."""
        return next((path.name[: -len(end)] for end in self.suffixes if path.name.lower().endswith(end)), path.stem)

    def paths(self, path: Path, count: int) -> list[Path]:
        """The files that `count` frames make: `clip.npz` alone, or `clip-000000.npz` and on."""
        if self.stacks or count == 1:
            return [path]
        stem = self.stem_of(path)
        return [path.with_name(f"{stem}-{index:06d}{path.name[len(stem) :].lower()}") for index in range(count)]


def _require(format: Format, ability: str, has_it: Callable[[Format], bool]) -> None:
    if not has_it(format):
        able = in_words([name for name, each in numeric_formats().items() if has_it(each)], "or")
        raise InputError(f"The format {format.name} cannot {ability}. Leave that out, or choose {able}.")


FORMATS = Registry(Format, "format", "polarlab.processing.files.formats.records", "polarlab.formats")


def deferred(name: str) -> Callable[..., Any]:
    """The function `module:name` of `polarlab.processing.files`, imported when first called, to keep records light."""
    return lambda *given, **named: resolve_name(f"polarlab.processing.files.{name}")(*given, **named)


def numeric_formats() -> dict[str, Format]:
    return {name: each for name, each in FORMATS.items() if each.is_numeric}


def picture_formats() -> dict[str, Format]:
    return {name: each for name, each in FORMATS.items() if each.is_picture}


def output_formats() -> dict[str, Format]:
    return numeric_formats() | picture_formats()


def suffixes_of(is_wanted: Callable[[Format], object]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(suffix for each in FORMATS.values() if is_wanted(each) for suffix in each.suffixes))


def output_named(name: str) -> Format:
    """By its name or a usual other spelling, such as `h5` or `TIFF`."""
    formats = output_formats()
    spellings = {alias: each for each in formats.values() for alias in each.aliases} | formats
    key = name.lower().strip(". ").replace("_", "-").replace(".", "-")
    if (found := spellings.get(name) or spellings.get(key)) is None:
        raise InputError(f"Unknown format {name!r}. Choose from: {', '.join(formats)}.")
    return found


def output_for(path: Path) -> Format | None:
    """By the longest suffix that fits. Failing that, the last part will do: `.tif` for `.ome.tif`."""
    name, formats = path.name.lower(), output_formats().values()
    if fitting := [each for each in formats if each.matches(path)]:
        return min(fitting, key=lambda each: len(each.stem_of(path)))
    return next((each for each in formats for end in each.suffixes if name.endswith(end[end.rfind(".") :])), None)
