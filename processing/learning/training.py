"""From ground-truth scenes to a model."""

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor, wait
from threading import Event

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.random import Generator

from polarlab.processing.arrays import Array, Floats
from polarlab.processing.demosaic.admm import fill_colour_means, polarimetric_view
from polarlab.processing.demosaic.dictionary import Dictionary
from polarlab.processing.demosaic.model import Model, Priors
from polarlab.processing.demosaic.tiles import BLOCK, available_cores
from polarlab.processing.errors import InputError
from polarlab.processing.layout import IMX250MYR, IMX250MZR
from polarlab.processing.learning.covariance import of_one_colour, summed_covariance, without_preferred_direction
from polarlab.processing.learning.ksvd import DictionaryRecipe, learn_dictionary
from polarlab.processing.progress import Progress, raise_if_cancelled

RECIPES = {
    (3, "wide"): DictionaryRecipe(side=8, dimensions=128, whitening=0.62),
    (3, "paper"): DictionaryRecipe(side=4, dimensions=192),
    (3, "polarimetric"): DictionaryRecipe(side=BLOCK, dimensions=64),
    (1, "wide"): DictionaryRecipe(side=8, dimensions=96, whitening=0.33),
    (1, "paper"): DictionaryRecipe(side=4, dimensions=64),
    (1, "polarimetric"): DictionaryRecipe(side=BLOCK, dimensions=64),
}

LEAST_SIDE = 32

_REPORT_INTERVAL_S = 0.2
_READING_SHARE = 0.3


def train_model(
    scenes: Iterable[Floats],
    scene_count: int,
    description: str,
    *,
    patches: int = 60_000,
    rounds: int = 50,
    seed: int = 0,
    progress: Progress | None = None,
    cancel: Event | None = None,
) -> Model:
    """Learn from (H, W, 4, C) scenes, holding one at a time. Colour scenes serve mono sensors too."""

    def report(fraction: float) -> None:
        raise_if_cancelled(cancel)
        if progress:
            progress(fraction)

    rng = np.random.default_rng(seed)
    covariances: dict[int, Array] = {}
    samples: dict[tuple[int, str], list[Floats]] = {}
    for number, scene in enumerate(scenes, 1):
        if min(scene.shape[:2]) < LEAST_SIDE:
            raise InputError(f"Scene {number} is too small to learn from: each side needs {LEAST_SIDE} pixels.")
        covariance, colours = summed_covariance(scene), scene.shape[3]
        views = {1: (scene[..., [number % colours]], of_one_colour(covariance)), colours: (scene, covariance)}
        for colours, (view, view_covariance) in views.items():
            covariances[colours] = covariances.get(colours, 0) + view_covariance
            for key, recipe in RECIPES.items():
                if key[0] == colours:
                    drawn = _draw_patches(rng, view, recipe.side, key[1] == "polarimetric", -(-patches // scene_count))
                    samples.setdefault(key, []).append(drawn)
        report(_READING_SHARE * number / scene_count)
    if not covariances or any(covariance[0, 0].trace() < 1e-6 for covariance in covariances.values()):
        raise InputError("The scenes hold no detail to learn from. Train on scenes with edges and texture.")

    dictionaries = _learn_side_by_side(
        samples, patches, rounds, lambda fraction: report(_READING_SHARE + (1 - _READING_SHARE) * fraction)
    )
    priors = {
        colours: Priors(
            without_preferred_direction(covariance / covariance[0, 0].trace()),
            {name: dictionaries[colours, name] for recipe_colours, name in RECIPES if recipe_colours == colours},
        )
        for colours, covariance in covariances.items()
    }
    return Model(description, priors)


def _learn_side_by_side(
    samples: dict[tuple[int, str], list[Floats]], patches: int, rounds: int, report: Progress
) -> dict[tuple[int, str], Dictionary]:
    """One thread a dictionary. They share nothing, so the result does not depend on their order."""
    keys = sorted(samples, key=lambda key: -RECIPES[key].dimensions)
    finished_rounds: list[tuple[int, str]] = []
    stop = Event()

    def learn(key: tuple[int, str]) -> Dictionary:
        def after_round() -> None:
            raise_if_cancelled(stop)
            finished_rounds.append(key)

        return learn_dictionary(np.concatenate(samples.pop(key))[:patches], RECIPES[key], rounds, after_round)

    pool = ThreadPoolExecutor(available_cores(), "polarlab-train")
    try:
        futures = {key: pool.submit(learn, key) for key in keys}
        pending = set(futures.values())
        while pending:
            done, pending = wait(pending, _REPORT_INTERVAL_S)
            for future in done:
                future.result()
            report(len(finished_rounds) / (rounds * len(keys)))
        return {key: future.result() for key, future in futures.items()}
    finally:
        stop.set()
        pool.shutdown(cancel_futures=True)


def _draw_patches(rng: Generator, scene: Floats, side: int, polarimetric: bool, wanted: int) -> Floats:
    """Random patches less their means, as (wanted, side, side, channels)."""
    image = np.ascontiguousarray(scene).reshape(*scene.shape[:2], -1)
    step = BLOCK if polarimetric else 1
    if polarimetric:
        colour_at = (IMX250MYR if scene.shape[3] == 3 else IMX250MZR).colour_indices(BLOCK, BLOCK)
        image = polarimetric_view(image, colour_at)
        means = image.copy()
        fill_colour_means(image, colour_at, means)
        image -= means
    windows = sliding_window_view(image, (side, side), (0, 1))[::step, ::step]
    drawn = np.moveaxis(windows[tuple(rng.integers(windows.shape[:2], size=(2 * wanted, 2)).T)], 1, 3)
    drawn = drawn - drawn.mean((1, 2), keepdims=True)
    # The flatter half teaches only noise, and the sharpest few must not drown the rest.
    lengths = np.linalg.norm(drawn.reshape(len(drawn), -1), axis=1)
    kept = np.argsort(lengths)[wanted:]
    return np.asarray(drawn[kept] / np.sqrt(lengths[kept] + 1e-12)[:, None, None, None], np.float32)
