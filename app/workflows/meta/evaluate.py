"""Scoring designs under both kinds of light and under what could flatter them, beside guesses that need no optics."""

import math
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cache
from pathlib import Path
from threading import Event
from typing import Any, get_args

import numpy as np

from polarlab.processing.core.arrays import Floats
from polarlab.processing.core.errors import InputError
from polarlab.processing.core.progress import Progress, raise_if_cancelled
from polarlab.processing.metaoptics.data import image_names, load_split, require_memory
from polarlab.processing.metaoptics.design import AtomValues, Design, ImagingSystem
from polarlab.processing.metaoptics.design_file import load_design, shipped_design_names
from polarlab.processing.metaoptics.fabrication.solving import SolvingMethod, library_of, with_solver_values
from polarlab.processing.metaoptics.grating.system import GratingSystem
from polarlab.processing.metaoptics.optics.jones import Gauge
from polarlab.processing.metaoptics.rcwa import DEFAULT_ORDERS
from polarlab.processing.metaoptics.recipe import MaskKind, Recipe
from polarlab.processing.metaoptics.scenes.converting import scene_of
from polarlab.processing.metaoptics.scenes.files import open_sources
from polarlab.processing.metaoptics.scenes.generated import with_weak_s3
from polarlab.processing.metaoptics.scoring import (
    DesignScores,
    SensorNoise,
    baseline_scores,
    decoder_fps,
    expose,
    mean_polarization,
    score,
    self_calibrated,
    truth_under,
)
from polarlab.processing.metaoptics.system import Coherence

WIDTH_ERROR_NM = 10.0
OTHER_BANDWIDTHS_NM = (0.0, 1.0, 3.0, 10.0)

_MEAN_POLARIZATION_SCENES = 200
_MEAN_POLARIZATION_PIXELS = 200 * 64**2

_SCENE_KEYS = {"colours", "light", "seed", "scenes", "data", "data_axes"}


@dataclass(frozen=True)
class Baselines:
    """Both are given the true S0."""

    zero_polarization: DesignScores
    mean_polarization: DesignScores | None
    """None if the folder that the design was trained on is gone, or has lost images."""


@dataclass(frozen=True)
class DesignTrial:
    """A design under one light."""

    light: Coherence
    gauge: Gauge | None
    scores: DesignScores
    throughput: float
    baselines: Baselines

    def to_json(self) -> dict[str, Any]:
        values = asdict(self)
        scores: dict[str, Any] = values.pop("scores")
        return scores | values


@dataclass(frozen=True)
class DesignEvaluation:
    name: str
    recipe: Recipe
    steps: int
    """How many it was trained for, without those of a design that it started from."""
    data: str
    scenes: int
    size_px: int
    seed: int
    fps: float
    device: str
    """What ran the decoder while it was timed."""
    own: DesignTrial
    other_light: DesignTrial
    other_gauge: DesignTrial
    """Coherent light, with the common phase chosen the other way."""
    lit_surround: DesignTrial
    weak_s3: DesignTrial | None
    """For generated scenes only."""
    atoms: AtomValues
    width_errors: dict[float, DesignTrial]
    """With all pillars wider by so many nm, and the decoder unchanged."""
    calibrated_width_errors: dict[float, DesignTrial] = field(default_factory=dict)
    """The same once six uniform frames have calibrated it. This and what follows are for gratings."""
    bandwidths: dict[float, DesignTrial] = field(default_factory=dict)
    """Under lines of so many nm, which the decoder is told."""
    no_field_stop: DesignTrial | None = None
    """The lit surround, without the field stop that the design needs."""

    def to_json(self) -> dict[str, Any]:
        return {
            "design": self.name.removesuffix(f"-{self.recipe.mask}"),
            "name": self.name,
            **self.recipe.model_dump(include={"stage", "colours", "mask"}),
            **self.own.to_json(),
            **{key: getattr(self, key) for key in ("fps", "device", "steps", "data", "scenes", "size_px", "seed")},
            "start_from": self.recipe.start_from,
            "noise": asdict(SensorNoise.of(self.recipe)),
            "other_light": self.other_light.to_json(),
            "other_gauge": self.other_gauge.to_json(),
            "lit_surround": self.lit_surround.to_json(),
            "weak_s3": self.weak_s3 and self.weak_s3.to_json(),
            "atoms": self.atoms,
            **{
                key: [{"nm": nm} | trial.to_json() for nm, trial in getattr(self, key).items()]
                for key in ("width_errors", "calibrated_width_errors", "bandwidths")
            },
            "bandwidth_nm": self.recipe.bandwidth_nm,
            "no_field_stop": self.no_field_stop and self.no_field_stop.to_json(),
        }


@dataclass(frozen=True)
class _TestSet:
    data: str
    scenes: Floats
    baselines: dict[Coherence, Baselines]
    weak_s3: "_TestSet | None" = None


def evaluate(
    names: Sequence[str] = (),
    *,
    size_px: int | None = None,
    scenes: int | None = None,
    data: Path | None = None,
    axes: str | None = None,
    seed: int = 0,
    atoms: SolvingMethod | None = None,
    width_error_nm: float = WIDTH_ERROR_NM,
    bandwidth_nm: float | None = None,
    progress: Progress | None = None,
    on_note: Callable[[str], None] = lambda note: None,
    cancel: Event | None = None,
) -> list[DesignEvaluation]:
    """Score designs, by default the shipped ones, on their own test splits or on `data`. `seed` draws the noise.

    Pillars have the transmissions that the design holds, unless `atoms` asks for the table's or the solver's.
    Gratings are under the lines that they were made for, unless `bandwidth_nm` gives another width.
    """
    designs = {name: load_design(name) for name in names} or _shipped(size_px, on_note)
    if bandwidth_nm is not None:
        chosen = {name: each for name, each in designs.items() if names or each.grating} or designs
        designs = {name: each.in_light(bandwidth_nm) for name, each in chosen.items()}
    for design in designs.values():
        design.system(size_px)
    tests: dict[tuple[object, ...], _TestSet] = {}
    results, say_once = [], cache(on_note)
    for name, design in designs.items():
        recipe, side = design.recipe, design.scene_px(size_px)
        key = (side, recipe.scene_px, design.image_names, *recipe.model_dump(include=_SCENE_KEYS).values())
        if key not in tests:
            tests[key] = _test_for(design, side, scenes, data, axes, say_once, cancel)
        for caveat in design.caveats(size_px):
            say_once(caveat)
        if atoms and design.has_pillars:
            design = _with_atoms(design, atoms, 0, cancel)
        others = {}
        try:
            for error_nm in (-width_error_nm, width_error_nm) if width_error_nm and design.has_pillars else ():
                others[error_nm] = _with_atoms(design, atoms or "table", error_nm, cancel)
        except InputError as error:
            others = {}
            say_once(f"{name} is not scored with a width error. {error}")
        results.append(_evaluation(name, design, others, tests[key], size_px, seed, cancel))
        if progress:
            progress(len(results) / len(designs))
    return results


def _with_atoms(design: Design, atoms: SolvingMethod, error_nm: float, cancel: Event | None) -> Design:
    library = library_of(design)
    orders = (library.orders or DEFAULT_ORDERS) if atoms == "solver" else None
    return with_solver_values(design, library, width_error_nm=error_nm, orders=orders, cancel=cancel)[0]


def _evaluation(
    name: str,
    design: Design,
    with_width_errors: dict[float, Design],
    test: _TestSet,
    size_px: int | None,
    seed: int,
    cancel: Event | None,
) -> DesignEvaluation:
    def trial(
        system: ImagingSystem,
        test: _TestSet,
        light: Coherence,
        gauge: Gauge | None,
        lit: bool = False,
        reader: Design = design,
    ) -> DesignTrial:
        taken = expose(reader, system, test.scenes, light, gauge=gauge, seed=seed, lit_surround=lit, cancel=cancel)
        return DesignTrial(light, gauge, score(taken.estimate, taken.truth), taken.throughput, test.baselines[light])

    system, lights = design.system(size_px), _lights_for(design.recipe)
    own, other_light, other_gauge = (trial(system, test, *each) for each in lights)
    evaluation = DesignEvaluation(
        name=name,
        recipe=design.recipe,
        steps=design.history[-1][0] if design.history else 0,
        data=test.data,
        scenes=len(test.scenes),
        size_px=test.scenes.shape[-1],
        seed=seed,
        fps=decoder_fps(design, expose(design, system, test.scenes[:1]).coded),
        device=design.decoded_on,
        own=own,
        other_light=other_light,
        other_gauge=other_gauge,
        lit_surround=trial(system, test, *lights[0], lit=True),
        weak_s3=trial(system, test.weak_s3, *lights[0]) if test.weak_s3 else None,
        atoms=design.atom_values,
        width_errors={nm: trial(each.system(size_px), test, *lights[0]) for nm, each in with_width_errors.items()},
    )
    if not isinstance(system, GratingSystem):
        return evaluation

    def trial_of(other: Design) -> DesignTrial:
        return trial(other.system(), test, *lights[0], reader=other)

    return replace(
        evaluation,
        calibrated_width_errors={nm: trial_of(self_calibrated(each, seed)) for nm, each in with_width_errors.items()},
        bandwidths={nm: trial_of(design.in_light(nm)) for nm in OTHER_BANDWIDTHS_NM if nm != system.bandwidth_nm},
        no_field_stop=trial(replace(system, has_field_stop=False), test, *lights[0], lit=True),
    )


def _shipped(size_px: int | None, on_note: Callable[[str], None]) -> dict[str, Design]:
    """In the order of the paper's tables."""

    def place(entry: tuple[str, Design]) -> tuple[object, ...]:
        recipe = entry[1].recipe
        return recipe.light, recipe.stage, recipe.colours, get_args(MaskKind).index(recipe.mask)

    designs = sorted(((name, load_design(name)) for name in shipped_design_names()), key=place)
    kept = {name: each for name, each in designs if each.is_scalable or size_px in (None, each.recipe.sensor_px)}
    if len(kept) < len(designs):
        on_note(f"Left out {len(designs) - len(kept)} designs that work only at the size they were made for.")
    return kept


def _lights_for(recipe: Recipe) -> list[tuple[Coherence, Gauge | None]]:
    """Its own, the other, and the other gauge."""
    lights: list[tuple[Coherence, Gauge | None]] = [("coherent", recipe.gauge), ("incoherent", None)]
    other_gauge: Gauge = "ey-real" if recipe.gauge == "ex-real" else "ex-real"
    return [*(lights if recipe.light == "coherent" else lights[::-1]), ("coherent", other_gauge)]


def _test_for(
    design: Design,
    side: int,
    count: int | None,
    data: Path | None,
    axes: str | None,
    on_note: Callable[[str], None],
    cancel: Event | None,
) -> _TestSet:
    recipe, names = design.recipe, design.image_names
    has_training = recipe.data is None or (Path(recipe.data).exists() and set(names) <= set(image_names(recipe)))
    if data is not None and str(data.resolve()) == recipe.data:
        on_note(f"A design that was trained on {data} is scored only on the images that it held out.")
        data = None
    if data is not None:
        sources, colours = open_sources(data, axes), len(recipe.wavelengths_um)
        for note in sources.notes:
            on_note(note)
        images = sources.images[:count]
        require_memory(len(images), side, colours)
        origin = f"from {data.resolve().name}"
        scenes = np.empty((len(images), colours, 4, side, side), np.float32)
        for index, image in enumerate(images):
            raise_if_cancelled(cancel)
            scenes[index] = scene_of(image.load(), side, colours)
    elif has_training:
        origin = f"held out from {Path(recipe.data).name}" if recipe.data else "generated and held out"
        if recipe.data and not names:
            on_note(f"{design.name} does not list its images. Its scores hold only if {recipe.data} is as it was.")
        scenes = load_split(recipe, "test", count, side, cancel, names=names)
    else:
        raise InputError(
            f"The design was trained on {recipe.data}, which is not there or has lost images. "
            "Put them back, or name other scenes with --data."
        )
    training = None
    if has_training:
        # A large generated scene holds as many regions of polarization as many small ones.
        enough = math.ceil(_MEAN_POLARIZATION_PIXELS / recipe.scene_px**2)
        count = _MEAN_POLARIZATION_SCENES if recipe.data else min(_MEAN_POLARIZATION_SCENES, enough)
        training = load_split(recipe, "training", count, cancel=cancel, names=names)
    weak = None
    if data is None and recipe.data is None and training is not None:
        weak_scenes = with_weak_s3(scenes)
        weak = _TestSet(origin, weak_scenes, _baselines(weak_scenes, with_weak_s3(training), [recipe.light]))
    return _TestSet(origin, scenes, _baselines(scenes, training, get_args(Coherence)), weak)


def _baselines(scenes: Floats, training: Floats | None, lights: Sequence[Coherence]) -> dict[Coherence, Baselines]:
    baselines = {}
    for light in lights:
        truth = truth_under(light, scenes)
        mean = None if training is None else baseline_scores(truth, mean_polarization(truth_under(light, training)))
        baselines[light] = Baselines(baseline_scores(truth), mean)
    return baselines
