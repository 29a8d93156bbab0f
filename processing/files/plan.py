"""Capture plans: what to capture, as a small TOML file that the window and the command line run alike."""

import unicodedata
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import tomli_w
from pydantic import AfterValidator, Field, ValidationError, field_validator, model_serializer, model_validator

from polarlab.processing.core.conventions import ANGLES_DEG, COLOURS
from polarlab.processing.core.errors import InputError
from polarlab.processing.storage.faults import fault_with_advice
from polarlab.processing.storage.metadata import Record
from polarlab.processing.storage.names import disk_key, require_portable
from polarlab.processing.storage.toml import read_toml, require_known_version
from polarlab.processing.storage.writing import save_bytes

MAX_SCENES = 2000
MAX_ANGLES = 72
MAX_TAGS = 32
MAX_NAME_CHARACTERS = 60
MAX_PLAN_BYTES = 1_000_000
MANIFEST_NAME = "dataset.json"
MAX_BRACKET = 12
MIN_PLATE_ANGLES = {"polarization": 4, "mono": 6}
MIN_POSITIONS = {"polarization": 16, "mono": 20}
"""By camera. They leave a residual by which a scene can be judged."""
DEFAULT_POSITIONS = 36
PLATE_ANGLES_DEG = tuple(22.5 * step for step in range(8))

_REFERENCE_NAMES = {"stokes": "reference", "mueller": "air"}
_WHEEL_KEYS = ("filters", "dark_slot")
_KEYS_BY_KIND = {
    "rig": ("angles_deg", "settle_s", "correct_shifts", *_WHEEL_KEYS),
    "mosaic": (),
    "hdr": ("hdr", "bracket_s"),
    "stokes": ("camera", "angles_deg", "retardance_deg", "calibrate", "settle_s", "hdr", "bracket_s"),
    "mueller": ("camera", "positions", "angle_pairs_deg", "settle_s", "hdr", "bracket_s"),
}
"""The keys that only some kinds have. In the others they must keep their defaults, and are left out of the file."""
_VERSION_2_KEYS = (
    "trigger",
    "strobe",
    "camera",
    "positions",
    "angle_pairs_deg",
    "retardance_deg",
    "calibrate",
    "hdr",
    "bracket_s",
)
"""A plan that needs none of them is stored as version 1."""


def unused_keys(kind: str, camera: str = "polarization") -> set[str]:
    """The keys that do not apply to such a plan."""
    used = _KEYS_BY_KIND.get(kind, ())
    if "camera" in used and camera == "mono":
        used += _WHEEL_KEYS
    return {key for keys in _KEYS_BY_KIND.values() for key in keys} - set(used)


def checked_name(name: str) -> str:
    """A name that makes one and the same folder on Windows, macOS and Linux. Others raise `InputError`."""
    name = unicodedata.normalize("NFC", name)
    if not 1 <= len(name) <= MAX_NAME_CHARACTERS:
        raise InputError(f"A name has 1 to {MAX_NAME_CHARACTERS} characters, but one has {len(name)}. Rename it.")
    require_portable(name)
    if disk_key(name) == MANIFEST_NAME:
        raise InputError(f"{name!r} is reserved by the dataset. Choose another name.")
    return name


def checked_tags(tags: Iterable[str]) -> tuple[str, ...]:
    """Without outer spaces, blanks and repeats."""
    tidy = tuple(dict.fromkeys(filter(None, (" ".join(tag.split()) for tag in tags))))
    if len(tidy) > MAX_TAGS or any(len(tag) > MAX_NAME_CHARACTERS for tag in tidy):
        raise InputError(f"Use at most {MAX_TAGS} tags, of at most {MAX_NAME_CHARACTERS} characters each.")
    return tidy


def angle_name(angle_deg: float) -> str:
    """How an angle stands in file names: `45`, `22.5`."""
    return f"{angle_deg + 0.0:g}"


def _numbered(number: int) -> str:
    return f"scene-{number:03d}"


def _require_distinct(names: Iterable[str]) -> None:
    seen: set[str] = set()
    for name in names:
        if (key := disk_key(name)) in seen:
            raise InputError(f"{name!r} is given twice (capitals make no difference). Change or remove one.")
        seen.add(key)


Name = Annotated[str, AfterValidator(checked_name)]
Tags = Annotated[tuple[str, ...], AfterValidator(checked_tags)]
Slot = Annotated[int, Field(strict=True, ge=1, le=12)]
Exposure = Annotated[float, Field(strict=True, ge=1e-6, le=60)]
Angle = Annotated[float, Field(strict=True, ge=-360, le=360)]
CameraLine = Annotated[str, Field(min_length=1, max_length=MAX_NAME_CHARACTERS)]
Retardance = Annotated[float, Field(strict=True, ge=20, le=160)]


class Filter(Record):
    name: Name
    slot: Slot
    exposure_s: Exposure | None = None
    """None finds it for each scene, at the brightest angle."""


class PlannedScene(Record):
    name: Name
    tags: Tags = ()


class Plan(Record):
    """Make one from users' values with `Plan.of` or `changed`, whose errors are meant to be read."""

    version: Literal[1, 2] = 1
    kind: Literal["rig", "mosaic", "hdr", "stokes", "mueller"] = "rig"
    """A mono camera behind a turning polarizer; a polarization camera with no motors, at one exposure or bracketed;
    a wave plate before the camera; or one on each side of a sample."""
    camera: Literal["polarization", "mono"] = "polarization"
    """What stands behind the plate. A mono camera has a fixed polarizer at 0°, and filters."""
    angles_deg: tuple[Angle, ...] = Field(default=tuple(map(float, ANGLES_DEG)), max_length=MAX_ANGLES)
    """Of the polarizer, or of a Stokes plan's fast axis."""
    positions: int | None = Field(default=None, strict=True, ge=1, le=MAX_ANGLES)
    """How many well-conditioned pairs of angles a Mueller plan takes. None is 36."""
    angle_pairs_deg: tuple[tuple[Angle, Angle], ...] = Field(default=(), max_length=MAX_ANGLES)
    """The fast axes of the light's plate and the camera's, in place of `positions`."""
    retardance_deg: tuple[Retardance, ...] = ()
    """Of a Stokes plan's plate: one value, or one for each colour. With none it is fitted."""
    calibrate: bool = False
    """Whether a Stokes plan begins with a reference polarizer. By default it does, unless a retardance is given."""
    hdr: bool = False
    """Whether each frame is merged from a bracket."""
    bracket_s: tuple[Exposure, ...] = Field(default=(), max_length=MAX_BRACKET)
    """Its exposures. With none they are found for each scene."""
    filters: tuple[Filter, ...] = tuple(Filter(name=name, slot=slot) for slot, name in enumerate(COLOURS, 1))
    """R, G and B, always held in that order, or one filter for grey images."""
    exposure_s: Exposure | None = None
    """Of a mosaic, and of each filter that states none. None finds it for each scene."""
    frames: int = Field(default=4, strict=True, ge=1, le=1000)
    """Averaged into each plane."""
    settle_s: float = Field(default=0.1, strict=True, ge=0, le=60)
    trigger: CameraLine | None = None
    """The camera's input at whose pulses frames are exposed, or "off". None leaves the camera as it is set."""
    strobe: CameraLine | None = None
    """Likewise, its output that is active during each exposure."""
    darks: bool = True
    dark_slot: Slot | None = 5
    """The wheel's opaque slot. None (`"none"` in the file) means that the operator covers the lens."""
    retries: int = Field(default=2, strict=True, ge=0, le=10)
    """How often an unattended run takes a faulty scene again before it flags it."""
    correct_shifts: bool = False
    tags: Tags = ()
    """Given to every scene."""
    scenes: tuple[PlannedScene, ...] = Field(
        default=tuple(PlannedScene(name=_numbered(number)) for number in range(1, 51)),
        min_length=1,
        max_length=MAX_SCENES,
    )

    @model_validator(mode="before")
    @classmethod
    def _read_words(cls, values: Any) -> Any:
        """TOML has no null. A camera without a wheel has no shutter, so it takes darks only when asked to."""
        if not isinstance(values, dict):
            return values
        values = _with_words_in_lower_case(values)
        values = _with_defaults_of_kind(values)
        for key, word in (("dark_slot", "none"), ("exposure_s", "auto")):
            if values.get(key) == word:
                values[key] = None
        if isinstance(filters := values.get("filters"), list):
            filters = [_with_words_in_lower_case(item) if isinstance(item, dict) else item for item in filters]
            values["filters"] = [
                item | {"exposure_s": None} if isinstance(item, dict) and item.get("exposure_s") == "auto" else item
                for item in filters
            ]
        return values

    @model_serializer(mode="wrap")
    def _as_oldest_version(self, dump: Callable[[Self], dict[str, Any]]) -> dict[str, Any]:
        return {key: value for key, value in dump(self).items() if self.version > 1 or key not in _VERSION_2_KEYS}

    @field_validator("retardance_deg", mode="before")
    @classmethod
    def _read_one_or_several(cls, values: Any) -> Any:
        return [values] if type(values) in (int, float) else values

    @field_validator("bracket_s")
    @classmethod
    def _check_bracket(cls, exposures_s: tuple[float, ...]) -> tuple[float, ...]:
        if len(set(exposures_s)) < len(exposures_s) or len(exposures_s) == 1:
            raise InputError("A bracket has two or more different exposures. Give each once, or remove this key.")
        return tuple(sorted(exposures_s))

    @field_validator("scenes", mode="before")
    @classmethod
    def _read_count_or_names(cls, scenes: Any) -> Any:
        if type(scenes) is int:
            _require_scene_count(scenes)
            return [{"name": _numbered(number)} for number in range(1, scenes + 1)]
        if not isinstance(scenes, list | tuple):
            raise InputError('Give a whole number, or a list of names such as ["apple", "glass"].')
        _require_scene_count(len(scenes))
        return [{"name": scene} if isinstance(scene, str) else scene for scene in scenes]

    @field_validator("scenes")
    @classmethod
    def _check_scenes(cls, scenes: tuple[PlannedScene, ...]) -> tuple[PlannedScene, ...]:
        _require_distinct(scene.name for scene in scenes)
        return scenes

    @field_validator("angles_deg")
    @classmethod
    def _check_angles(cls, angles_deg: tuple[float, ...]) -> tuple[float, ...]:
        _require_distinct(map(angle_name, angles_deg))
        if len({round(angle % 180, 3) % 180 for angle in angles_deg}) < 3:
            raise InputError("Polarization needs three different angles, and 180 equals 0. Add an angle.")
        return angles_deg

    @field_validator("filters")
    @classmethod
    def _check_filters(cls, filters: tuple[Filter, ...]) -> tuple[Filter, ...]:
        if len(filters) == 1:
            return filters
        if sorted(item.name for item in filters) != sorted(COLOURS):
            raise InputError('Give three filters named "R", "G" and "B", or a single one for grey images.')
        if len({item.slot for item in filters}) < len(filters):
            raise InputError("Two filters share a slot. Give each its own.")
        return tuple(sorted(filters, key=lambda item: COLOURS.index(item.name)))

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        for key in sorted(self.unused_keys):
            if getattr(self, key) != type(self).model_fields[key].default:
                raise InputError(f'{key}: A plan of kind "{self.kind}" {self._why_unused(key)}. Remove this key.')
        if self.bracket_s and not self.hdr:
            raise InputError("bracket_s: It needs hdr = true. Add that, or remove this key.")
        if self.kind == "hdr" and not self.hdr:
            raise InputError('hdr: A plan of kind "hdr" always brackets. For one exposure, use the kind "mosaic".')
        if self.hdr and any(self.exposure_of(item) for item in self.filters):
            raise InputError("exposure_s: A bracket has several exposures. Give them as bracket_s, or remove this key.")
        if self.hdr and self.darks and self.kind != "hdr" and not (self.has_filters and self.dark_slot):
            raise InputError("darks: Brackets behind a plate take theirs from a wheel's dark_slot. Set darks = false.")
        if self.kind == "stokes":
            self._check_plate()
        if self.kind == "mueller":
            self._check_pairs()
        if (name := self.reference_name) and name in map(disk_key, self.scene_names):
            raise InputError(f"scenes: {name!r} is the name of the calibration, which comes first. Rename that scene.")
        if self.darks and self.dark_slot in {item.slot for item in self.filters}:
            raise InputError(f'dark_slot: Slot {self.dark_slot} holds a filter. Name the opaque slot, or "none".')
        for scene in self.scenes:
            checked_tags(self.tags + scene.tags)
        return self

    def _why_unused(self, key: str) -> str:
        if key in _WHEEL_KEYS and self.kind in _REFERENCE_NAMES:
            return 'has a filter wheel only with camera = "mono"'
        if key == "hdr":
            return "stores 16-bit images, which cannot hold a bracket"
        return "uses no motors" if self.holds_mosaics and key in _KEYS_BY_KIND["rig"] else "has no use for it"

    def _check_plate(self) -> None:
        least = MIN_PLATE_ANGLES[self.camera]
        if len({round(angle % 180, 3) % 180 for angle in self.angles_deg}) < least:
            raise InputError(f"angles_deg: The plate needs {least} different angles, and 180 equals 0. Add an angle.")
        if len(self.retardance_deg) not in {0, 1, len(self.filters)}:
            raise InputError("retardance_deg: Give one value, or one each for R, G and B.")
        if self.calibrate and self.retardance_deg:
            raise InputError("retardance_deg: The calibration measures it. Remove this key, or set calibrate = false.")
        if self.camera == "mono" and not (self.calibrate or self.retardance_deg):
            raise InputError(
                "calibrate: Behind a fixed polarizer, a scene cannot tell the plate's retardance. "
                "Set it to true, or give retardance_deg."
            )

    def _check_pairs(self) -> None:
        key, least = "angle_pairs_deg" if self.angle_pairs_deg else "positions", MIN_POSITIONS[self.camera]
        if self.positions and self.angle_pairs_deg:
            raise InputError("positions: angle_pairs_deg already says where the plates stand. Remove one of the two.")
        if len({tuple(map(angle_name, pair)) for pair in self.angle_pairs_deg}) < len(self.angle_pairs_deg):
            raise InputError("angle_pairs_deg: A pair is given twice. Change or remove one.")
        if self.position_count < least:
            raise InputError(
                f"{key}: A Mueller matrix and its check need {least} positions with this camera. Add some."
            )

    @classmethod
    def of(cls, values: Mapping[str, Any]) -> Self:
        require_known_version(values, "a plan", newest=2)
        try:
            return cls.model_validate(dict(values))
        except ValidationError as error:
            tables: dict[str, type[Record]] = {"filters": Filter, "scenes": PlannedScene}
            raise InputError(fault_with_advice(error, values, cls.model_fields, "a plan", tables=tables)) from None

    @classmethod
    def load(cls, path: Path | str) -> Self:
        return read_toml(path, cls.of, "plan", MAX_PLAN_BYTES, "Write at least `version = 1`.")

    def save(self, path: Path | str, *, overwrite: bool = False) -> None:
        values = self.model_dump(mode="json", exclude_none=True) | {"dark_slot": self.dark_slot or "none"}
        if not any(scene.tags for scene in self.scenes):
            is_numbered = all(name == _numbered(number) for number, name in enumerate(self.scene_names, 1))
            values["scenes"] = len(self.scenes) if is_numbered else self.scene_names
        unused = self.unused_keys | {key for key in _VERSION_2_KEYS if values.get(key) == []}
        used = {key: value for key, value in values.items() if key not in unused}
        save_bytes(Path(path), tomli_w.dumps(used).encode(), overwrite=overwrite)

    def changed(self, **values: Any) -> Self:
        """A checked copy. A change of `kind` or `camera` drops the settings that no longer apply."""
        dropped = unused_keys(values.get("kind", self.kind), values.get("camera", self.camera)) | self.unused_keys
        if values.get("kind", self.kind) != self.kind:
            dropped.add("angles_deg")
        if "retardance_deg" in values:
            dropped.add("calibrate")
        return self.of(self.model_dump(exclude=dropped) | values)

    def with_scene_count(self, count: int) -> Self:
        """The first `count` scenes, with numbered ones added where the plan has too few."""
        _require_scene_count(count)
        taken = set(map(disk_key, self.scene_names))
        names = map(_numbered, range(len(self.scenes) + 1, count + len(self.scenes) + 1))
        return self.changed(scenes=[*self.scenes, *(name for name in names if name not in taken)][:count])

    @property
    def holds_mosaics(self) -> bool:
        """Whether its dataset stores each scene as a raw mosaic, and not as an image for each angle."""
        return self.kind in ("mosaic", "hdr")

    @property
    def unused_keys(self) -> set[str]:
        return unused_keys(self.kind, self.camera)

    @property
    def has_filters(self) -> bool:
        return "filters" not in self.unused_keys

    @property
    def position_count(self) -> int:
        """How often the polarizer or the plates stop in a scene, without the repeat."""
        if self.kind == "mueller":
            return len(self.angle_pairs_deg) or self.positions or DEFAULT_POSITIONS
        return 1 if self.holds_mosaics else len(self.angles_deg)

    @property
    def reference_name(self) -> str | None:
        """The scene of known light that calibrates the plates. It is taken first, and is not one of `scenes`."""
        return _REFERENCE_NAMES[self.kind] if self.kind == "mueller" or self.calibrate else None

    @property
    def stored_names(self) -> tuple[str, ...]:
        """The folders of a whole dataset."""
        return (*filter(None, [self.reference_name]), *self.scene_names)

    @property
    def scene_names(self) -> tuple[str, ...]:
        return tuple(scene.name for scene in self.scenes)

    def tags_of(self, name: str) -> tuple[str, ...]:
        if name == self.reference_name:
            return ()
        return checked_tags(self.tags + next(scene.tags for scene in self.scenes if scene.name == name))

    def exposure_of(self, colour: Filter) -> float | None:
        """In seconds, or None if it is to be found."""
        return self.exposure_s if colour.exposure_s is None else colour.exposure_s

    def differences(self, new: "Plan") -> list[str]:
        """Why `new` cannot go on with a dataset that this plan began. It may add scenes."""
        before, after = (
            plan.model_copy(update={"version": 2}).model_dump(mode="json", exclude={"scenes"}) for plan in (self, new)
        )
        found = [f"{key} was {value} and is now {after[key]}" for key, value in before.items() if value != after[key]]
        tags = {scene.name: scene.tags for scene in new.scenes}
        if dropped := [name for name in self.scene_names if name not in tags]:
            found.append(f"it leaves out {len(dropped)} of the {len(self.scenes)} scenes, first {dropped[0]}")
        if retagged := [scene.name for scene in self.scenes if tags.get(scene.name, scene.tags) != scene.tags]:
            found.append(f"the tags of {retagged[0]} differ")
        return found


def _with_defaults_of_kind(values: dict[str, Any]) -> dict[str, Any]:
    kind = values.get("kind", "rig")
    if kind == "mosaic" and values.get("hdr") is True:
        kind = "hdr"
    defaults: dict[str, Any] = {"darks": kind == "rig" or values.get("camera") == "mono"}
    if kind == "hdr":
        defaults["hdr"] = True
    if kind == "stokes":
        defaults |= {"angles_deg": PLATE_ANGLES_DEG, "calibrate": not values.get("retardance_deg")}
    values = defaults | values | {"kind": kind}
    if values.get("version", 1) in (1, 2):
        is_new = any(values.get(key) not in (None, [], Plan.model_fields[key].default) for key in _VERSION_2_KEYS)
        values["version"] = 2 if is_new or kind not in ("rig", "mosaic") else 1
    return values


def _with_words_in_lower_case(values: dict[str, Any]) -> dict[str, Any]:
    words = (key for key in ("kind", "camera", "dark_slot", "exposure_s") if isinstance(values.get(key), str))
    return values | {key: values[key].strip().lower() for key in words}


def _require_scene_count(count: int) -> None:
    if not 1 <= count <= MAX_SCENES:
        raise InputError(f"A plan holds 1 to {MAX_SCENES} scenes, not {count}. Change the number.")
