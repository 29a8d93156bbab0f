"""Which methods go with which models and noise."""

from collections.abc import Collection

from polarlab.processing.demosaic import DENOISING_METHODS, best_method
from polarlab.processing.demosaic.model import Model
from polarlab.processing.errors import InputError
from polarlab.processing.noise import Noise, NoiseLevel

LEARNED_METHODS = ("wiener", "admm", "neural")


def can_run(method: str, model: Model) -> bool:
    return method != "neural" or best_method(model, "default") == "neural"


def require_runnable(method: str, model: Model, name: str) -> None:
    if not can_run(method, model):
        raise InputError(f"{name} holds no network, so it cannot run neural. Choose admm, or another model.")


def require_denoiser(methods: Collection[str], noise: Noise) -> None:
    """A stated level must not be dropped in silence."""
    if isinstance(noise, NoiseLevel) and not set(methods) & set(DENOISING_METHODS):
        raise InputError(
            f"Only {' and '.join(DENOISING_METHODS)} remove noise, not {' or '.join(methods)}. "
            "Choose one of them, or leave the noise out."
        )
