"""Scoring methods: mosaic the ground truth, recover it, and compare."""

import math
import zlib
from collections.abc import Callable
from dataclasses import astuple, dataclass, field
from pathlib import Path
from threading import Event
from typing import Any

import numpy as np

from polarlab.app.workflows.datasets.selection import SceneSelection
from polarlab.app.workflows.methods import require_denoiser, require_runnable
from polarlab.processing.core.arrays import Bytes, Floats
from polarlab.processing.core.errors import InputError
from polarlab.processing.core.layout import Layout
from polarlab.processing.core.progress import Progress, raise_if_cancelled
from polarlab.processing.core.words import in_words
from polarlab.processing.demosaic import LEARNED_METHODS, METHODS, admm_preset, best_method, demosaic
from polarlab.processing.demosaic.model import Model, load_model
from polarlab.processing.files.scenes.finding import SceneSource
from polarlab.processing.images.metrics import BORDER_PX, MIN_SIDE, Scores, compare, mean_scores
from polarlab.processing.images.truth import fingerprint, is_among, seen_by, sensor_for
from polarlab.processing.noise import Noise, NoiseLevel, noise_at_gain
from polarlab.processing.render.comparison import busiest_crop, draw_comparison
from polarlab.processing.render.page import write_picture
from polarlab.processing.storage.names import distinct_stems, listed
from polarlab.processing.storage.writing import require_free_name


@dataclass(frozen=True)
class EvaluateSettings(SceneSelection):
    dataset: Path
    methods: tuple[str, ...] | None = None
    """By default, the best one that every model and the preset allow."""
    models: tuple[Path | None, ...] = (None,)
    """Each method that learns is scored with each model. None is the shipped one."""
    preset: str = "default"
    layout: Layout | None = None
    """By default Sony's colour sensor, or its mono one for grey scenes and with `mono`."""
    mono: bool = False
    all_scenes: bool = False
    """Disregard the train and test tags."""
    crops: Path | None = None
    """A folder for each scene's side-by-side picture."""
    overwrite: bool = False
    gain_db: float | None = None
    """The gain whose noise is added to each mosaic. Scores are against the scene without it."""
    noise: Noise = "auto"
    """What the methods are told to remove: by default, just what was added."""


@dataclass(frozen=True)
class MethodResult:
    label: str
    method: str
    settings: dict[str, Any] = field(default_factory=dict)
    scenes: dict[str, Scores] = field(default_factory=dict)
    trained_on: list[str] = field(default_factory=list)
    """The scored scenes that the model has learned from."""

    @property
    def mean(self) -> Scores:
        return mean_scores(list(self.scenes.values()))


@dataclass(frozen=True)
class Evaluation:
    dataset: str
    layout: Layout
    results: tuple[MethodResult, ...]
    notes: tuple[str, ...]
    """Which scenes and methods were left out."""
    warnings: tuple[str, ...]
    """Why a score may mislead."""
    pictures: dict[str, Path]
    """By scene, if `crops` was set."""
    gain_db: float | None = None

    @property
    def sensor(self) -> str:
        return str(self.layout) + ("" if self.gain_db is None else f" at {self.gain_db:g} dB")


def evaluate(
    settings: EvaluateSettings,
    *,
    progress: Progress | None = None,
    cancel: Event | None = None,
    on_note: Callable[[str], None] = lambda note: None,
    on_picture: Callable[[str, Bytes], None] | None = None,
) -> Evaluation:
    """Score every method on every chosen scene. `on_picture` gets each scene's name and its crops as (H, W, 3) RGB."""
    candidates, left_out = _candidates(settings)
    added = None if settings.gain_db is None else noise_at_gain(settings.gain_db)
    told = added if settings.noise == "auto" else settings.noise
    truth = settings.scenes_of(settings.dataset, None if settings.all_scenes else "test")
    notes = (*truth.notes, *left_out)
    for note in notes:
        on_note(note)
    pictures = _picture_paths(settings, truth.scenes)
    layout, steps = None, len(truth.scenes) * len(candidates)
    for number, scene in enumerate(truth.scenes):
        raise_if_cancelled(cancel)
        channels = scene.load()
        if min(channels.shape[:2]) < MIN_SIDE:
            raise InputError(f"{scene.name} is too small to score: each side needs {MIN_SIDE} pixels.")
        layout = layout or sensor_for(channels, settings.layout, settings.mono)
        mark, channels = fingerprint(channels), seen_by(layout, channels, scene.name)
        raw = with_sensor_noise(layout.mosaic(channels), added, scene.name)
        window = busiest_crop(channels, BORDER_PX) if pictures or on_picture else None
        crops: dict[str, Floats] = {}
        for step, (result, model) in enumerate(candidates, number * len(candidates) + 1):
            image = demosaic(raw, layout, result.method, admm=settings.preset, model=model, noise=told, cancel=cancel)
            # Small scenes may run on the CPU, and large ones on the GPU.
            devices = str(result.settings.get("device", image.settings["device"])).split(" and ")
            devices = list(dict.fromkeys([*devices, str(image.settings["device"])]))
            result.settings.update(image.settings, device=" and ".join(devices))
            result.scenes[scene.name] = compare(channels, image.channels, cancel)
            if model and model.trained_on is not None and is_among(mark, model.trained_on):
                result.trained_on.append(scene.name)
            if window:
                crops[result.label] = image.channels[window.slices].copy()
            del image
            if progress:
                progress(step / steps)
        if window:
            title = f"{scene.name}: {window.width} x {window.height} pixels from ({window.x}, {window.y})"
            picture = draw_comparison(title, channels[window.slices], crops)
            if pictures:
                write_picture(pictures[scene.name], picture, overwrite=settings.overwrite)
            if on_picture:
                on_picture(scene.name, picture)
    assert layout is not None
    results = tuple(result for result, _ in candidates)
    return Evaluation(truth.name, layout, results, notes, _warnings(results), pictures, settings.gain_db)


def with_sensor_noise(raw: Floats, level: NoiseLevel | None, scene: str) -> Floats:
    """The scene's name seeds the noise, so its scores do not depend on which other scenes are scored.

    A sensor clips at white, but its black lies above zero, which leaves room for noise.
    """
    if level is None:
        return raw
    rng = np.random.default_rng(zlib.crc32(scene.encode("utf-8", "backslashreplace")))
    return np.minimum(level.added_to(raw, rng), np.float32(1))


def _candidates(settings: EvaluateSettings) -> tuple[list[tuple[MethodResult, Model | None]], list[str]]:
    """What is to be scored, and a note on each pair of method and model that cannot be."""
    admm_preset(settings.preset)
    paths = list(dict.fromkeys(settings.models or (None,)))
    methods = settings.methods
    if methods is None:
        methods = (min((best_method(load_model(path), settings.preset) for path in paths), key=list(METHODS).index),)
    if not methods:
        raise InputError(f"No method is chosen. Choose any of {', '.join(METHODS)}.")
    for method in methods:
        METHODS.require(method)
    learned = set(methods) & set(LEARNED_METHODS)
    if any(paths) and not learned:
        raise InputError(f"These methods use no model. Add {in_words(LEARNED_METHODS, 'or')}, or leave the model out.")
    require_denoiser(methods, settings.noise)
    candidates: list[tuple[MethodResult, Model | None]] = []
    notes = []
    for method in dict.fromkeys(methods):
        if method not in learned:
            candidates.append((MethodResult(method, method), None))
            continue
        for path in paths:
            model, name = load_model(path), path.name if path else "The shipped model"
            if len(learned) == 1:
                require_runnable(method, model, name)
            elif lacking := METHODS[method].lacking(model):
                notes.append(f"{name} holds no {lacking}, so {method} is not scored with it.")
                continue
            details = [settings.preset] if METHODS[method].takes_presets and settings.preset != "default" else []
            if path:
                is_ambiguous = sum(other.name == path.name for other in paths if other) > 1
                details.append(str(path) if is_ambiguous else path.name)
            label = f"{method} ({', '.join(details)})" if details else method
            candidates.append((MethodResult(label, method), model))
    return candidates, notes


def _picture_paths(settings: EvaluateSettings, scenes: tuple[SceneSource, ...]) -> dict[str, Path]:
    if settings.crops is None:
        return {}
    stems = distinct_stems(scene.name for scene in scenes)
    paths = {name: settings.crops / f"{stem}-crops.png" for name, stem in stems.items()}
    for path in paths.values():
        require_free_name(path, overwrite=settings.overwrite)
    return paths


def _warnings(results: tuple[MethodResult, ...]) -> tuple[str, ...]:
    warnings = []
    for result in results:
        if result.trained_on:
            warnings.append(
                f"{result.label} was trained on {len(result.trained_on)} of the {len(result.scenes)} scored scenes "
                f"({listed(result.trained_on)}), which flatters it. Score it on scenes that it has not seen."
            )
        if perfect := [name for name, scores in result.scenes.items() if math.inf in astuple(scores)]:
            warnings.append(
                f"{result.label} has a perfect score on {listed(perfect)}, which makes its mean infinite. "
                "Check for a blank image."
            )
    return tuple(warnings)
