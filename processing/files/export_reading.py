"""Opening what `exports` wrote, and other programs' EXR files with Stokes layers."""

import json
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from threading import Lock
from typing import Any, Protocol, runtime_checkable

import numpy as np
from pydantic import ValidationError

from polarlab.processing.core.arrays import Array, Bytes
from polarlab.processing.core.closing import Closing
from polarlab.processing.core.errors import InputError, PolarlabError
from polarlab.processing.core.filters import grown
from polarlab.processing.core.frames import Correction, RawFrame
from polarlab.processing.core.region import Region
from polarlab.processing.files.formats.strips import crc32_of
from polarlab.processing.images.export_frame import DamagedExportError
from polarlab.processing.images.formats import output_for, suffixes_of
from polarlab.processing.images.image import FROM_STOKES, NO_METHOD, PolarImage
from polarlab.processing.images.products import CORRECTED, array_names
from polarlab.processing.images.provenance import PROVENANCE_FORMAT, Provenance, description_crc32, provenance_version
from polarlab.processing.images.validity import Invalid, validity_of_channels
from polarlab.processing.storage.decoding import DAMAGED, decoding, find_record, require_within_limit
from polarlab.processing.storage.faults import first_fault

_RESTORE = "Restore the file, or export it again."
_PNG_ROUNDING = 1e-4
_UNMASKED_REACH_PX = 16
"""How far from a pixel at white a mask is set, where a demosaiced export has none of its own."""


class NotAnExportError(InputError):
    """The file may be sound, but is of another kind."""


@runtime_checkable
class _SelfChecking(Protocol):
    """A reader that can find damage in an array without decoding it."""

    def check(self, name: str, index: int, provenance: Provenance) -> None: ...


class ExportFile(Closing):
    """A lazy sequence of frames that threads may share. Close it, or use `with`."""

    def __init__(self, path: Path) -> None:
        self.path = Path(path)
        self._lock = Lock()
        self._sound: set[tuple[int, str]] = set()
        with _naming(self.path), ExitStack() as resources:
            found = output_for(self.path)
            if found is None or found.reader is None:
                raise NotAnExportError(f"Exports end in {', '.join(export_suffixes())}. Open one of those.")
            self.format, self._reader = found, found.reader(self.path, resources)
            self.provenance = _parse(self._reader.description(0))
            """Of the first frame. None only for another program's Stokes values."""
            if self.provenance is None and found.read_stokes is None:
                raise NotAnExportError("Polarlab did not export it. Open a raw frame or an export instead.")
            self._resources = resources.pop_all()

    def close(self) -> None:
        with self._lock:
            self._resources.close()

    def __len__(self) -> int:
        return 1 if self.provenance is None else self.provenance.frame_count

    @property
    def is_checkable(self) -> bool:
        """Whether damage to its numbers would be found. Up to Polarlab 0.2.0, most formats had no checksums."""
        return self.provenance is not None and (self.provenance.checksums is not None or self.format.has_own_checksums)

    def provenance_of(self, index: int) -> Provenance | None:
        index = range(len(self))[index]
        with self._lock, _naming(self.path):
            provenance = _parse(self._reader.description(index)) if index else self.provenance
            if provenance is None and self.provenance is not None:
                raise InputError(DAMAGED)
            return provenance

    def check(self, index: int) -> None:
        """Read all of a frame's arrays. A damaged one is an `InputError`."""
        if (provenance := self.provenance_of(index)) is not None:
            with self._lock, _naming(self.path):
                self._check_rest(range(len(self))[index], provenance)

    def read(self, index: int = 0, *, prefer_raw: bool | None = None) -> RawFrame | PolarImage:
        """With `prefer_raw`, the sensor's own samples if they were exported. With False, what the numbers came from.

        That is the stored image, whose `frame` is its mosaic as it was calibrated, or that mosaic alone if the products
        make no image. Left at None, the raw frame is preferred unless that would drop a calibration.
        A frame with any damaged array is refused, also if that array is not needed here.
        """
        provenance, index = self.provenance_of(index), range(len(self))[index]
        with self._lock, _naming(self.path):
            if provenance is None:
                assert self.format.read_stokes is not None
                return PolarImage.from_stokes(*self.format.read_stokes(self.path), settings={FROM_STOKES: True})
            item = self._item(index, provenance, prefer_raw)
            if self.is_checkable:
                self._check_rest(index, provenance)
            return item

    def _array(self, name: str, index: int, provenance: Provenance) -> Array:
        values = self._reader.array(name, index, provenance)
        if provenance.checksums and crc32_of(values) != provenance.checksums[name]:
            raise DamagedExportError(
                f"Its array {name}{f' of frame {index}' * (len(self) > 1)} does not match its checksum, "
                f"so it was changed or damaged. {_RESTORE}"
            )
        self._sound.add((index, name))
        return values

    def _check_rest(self, index: int, provenance: Provenance) -> None:
        check = self._reader.check if isinstance(self._reader, _SelfChecking) else self._array
        for name in provenance.arrays:
            if (index, name) not in self._sound:
                check(name, index, provenance)
                self._sound.add((index, name))

    def _item(self, index: int, provenance: Provenance, prefer_raw: bool | None) -> RawFrame | PolarImage:
        is_whole = bool({"channels", "stokes"} & set(provenance.products))
        if "raw" not in provenance.products:
            if is_whole:
                return self._image(index, provenance, None)
            raise InputError(
                f"It holds only {', '.join(provenance.products)}, which make no whole image. "
                "Export it again with raw, channels or stokes."
            )
        raw = _raw_frame(self._array("raw", index, provenance), provenance)
        if prefer_raw or (prefer_raw is None and not provenance.calibration):
            return raw
        frame = self._as_calibrated(raw, index, provenance)
        if is_whole:
            # An image's region is a place in its frame, which a part from elsewhere no longer has.
            return self._image(index, provenance, None if any(provenance.region[:2]) else frame)
        if frame is None:
            raise InputError(
                f"Its numbers were made with a calibration ({provenance.calibration}) that it does not hold. "
                "Name that file with --calibration, or use --calibration none."
            )
        return frame

    def _as_calibrated(self, raw: RawFrame, index: int, provenance: Provenance) -> RawFrame | None:
        """None where version 1 kept only the calibration's name."""
        if not provenance.calibration or (provenance.products == ("raw",) and CORRECTED not in provenance.arrays):
            return raw
        if provenance.history is None or (clip_level := provenance.history.corrected_clip_level) is None:
            return None
        samples = self._array(CORRECTED, index, provenance)
        samples = np.where(samples >= clip_level * (1 - _PNG_ROUNDING), np.float32(clip_level), samples)
        defects = np.zeros(samples.shape, np.bool_)
        defects.flat[[place for place in provenance.history.corrected_defects if place < defects.size]] = True
        correction = Correction(provenance.calibration, clip_level, raw, samples, defects)
        return replace(raw, pixels=samples, correction=correction)

    def _image(self, index: int, provenance: Provenance, frame: RawFrame | None) -> PolarImage:
        def array(name: str) -> Array:
            return self._array(name, index, provenance)

        known: dict[str, Any] = {
            "method": provenance.method,
            "settings": provenance.settings,
            "simulated": provenance.simulated,
            "validity": array("validity") if "validity" in provenance.products else None,
        }
        # The differences of half channels would lose weak polarization.
        needs_stokes = provenance.has_s3 or (provenance.precision == "half" and "stokes" in provenance.products)
        if "channels" in provenance.products and not needs_stokes:
            image = PolarImage.from_channels(array("channels"), **known)
        else:
            image = PolarImage.from_stokes(*map(array, array_names(["stokes"], has_s3=provenance.has_s3)), **known)
        validity = _recovered_mask(image) if known["validity"] is None and frame is None else known["validity"]
        return replace(
            image,
            frame=frame,
            region=Region(*provenance.region),
            frame_metadata=provenance.frame,
            known_validity=validity,
        )


def open_export(path: Path) -> ExportFile:
    """Raises `NotAnExportError` for a sound file of another kind, and `InputError` for a bad one."""
    return ExportFile(path)


def read_export(path: Path, index: int = 0, *, prefer_raw: bool | None = None) -> RawFrame | PolarImage:
    with open_export(path) as file:
        return file.read(index, prefer_raw=prefer_raw)


def read_provenance(path: Path) -> Provenance | None:
    """From the headers alone. None unless the file is an export whose last frame is there, and never an error."""
    found = output_for(Path(path))
    try:
        if found and found.is_numeric and not found.reader:
            return Provenance.model_validate(find_record(path, PROVENANCE_FORMAT))
        with open_export(path) as file:
            file.provenance_of(-1)
            return file.provenance
    except (PolarlabError, OSError, ValueError, RecursionError):
        return None


def damage_in(path: Path) -> str:
    """Read all of an export, and say what is wrong with it. Empty if nothing is, or if its format has no reader."""
    if not (found := output_for(Path(path))) or not found.reader:
        return ""
    try:
        with open_export(path) as file:
            for index in range(len(file)):
                file.check(index)
    except InputError as error:
        return str(error)
    return ""


def is_export(path: Path) -> bool:
    """Whether `open_export` is the reader for it. Of a damaged TIFF, MAT or JSON file, that cannot be told."""
    try:
        open_export(path).close()
    except NotAnExportError:
        return False
    except InputError as error:
        own_suffixes = suffixes_of(lambda each: each.reader and not each.shares_suffix)
        return isinstance(error, DamagedExportError) or path.name.lower().endswith(own_suffixes)
    return True


def export_suffixes() -> tuple[str, ...]:
    """Of the exports that can be read back, the last part alone: `.json` for `.png16.json`."""
    return tuple(dict.fromkeys(end[end.rfind(".") :] for end in suffixes_of(lambda each: each.reader)))


def _parse(description: str | None) -> Provenance | None:
    try:
        values = json.loads(description or "null")
    except ValueError:
        values = None
    if not isinstance(values, dict) or values.get("format") != PROVENANCE_FORMAT:
        # Taken for another program's file, it would be read unchecked.
        text = description or ""
        if text.startswith(f'{{"format": "{PROVENANCE_FORMAT}"') or '"description_crc32"' in text[-100:]:
            raise DamagedExportError(DAMAGED)
        return None
    if values.get("version") != (known := provenance_version(values)):
        raise DamagedExportError(f"Its format version is {values.get('version')!r}, not {known}. Update Polarlab.")
    try:
        provenance = Provenance.model_validate(values)
        require_within_limit(*provenance.region[2:])
    except ValidationError as error:
        raise DamagedExportError(_damage_in_words(error)) from error
    except InputError as error:
        raise DamagedExportError(str(error)) from error
    if provenance.checksums is not None and provenance.description_crc32 != description_crc32(values):
        raise DamagedExportError(
            f"Its description does not match its checksum, so it was changed or damaged. {_RESTORE}"
        )
    return provenance


def _damage_in_words(error: ValidationError) -> str:
    return f"Its description is wrong ({first_fault(error)}). {_RESTORE}"


def _recovered_mask(image: PolarImage) -> Bytes:
    """For an earlier release's export without its mask. Where an angle clipped, Stokes values imply one past white."""
    mask = validity_of_channels(image.channels, image.s0, image.s1, image.s2)
    if image.method == NO_METHOD:
        return mask
    clipped = (mask & np.uint8(Invalid.CLIPPED)).max(axis=2)
    return mask | grown(clipped, _UNMASKED_REACH_PX)[..., None]


def _raw_frame(pixels: Array, provenance: Provenance) -> RawFrame:
    assert provenance.frame is not None
    frame, (x, y, _, _) = provenance.frame.frame_with(pixels, provenance.history), provenance.region
    offset = (frame.sensor_offset[0] + x, frame.sensor_offset[1] + y)
    return replace(frame, layout=frame.layout.cropped(x, y), sensor_offset=offset)


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    with decoding(path):
        try:
            yield
        except ValidationError as error:
            raise InputError(_damage_in_words(error)) from error
