"""Which methods go with which models and noise."""

from collections.abc import Collection

from polarlab.processing.core.errors import InputError
from polarlab.processing.core.words import in_words
from polarlab.processing.demosaic import DENOISING_METHODS, METHODS
from polarlab.processing.demosaic.model import Model
from polarlab.processing.noise import Noise, NoiseLevel


def require_runnable(method: str, model: Model, name: str) -> None:
    if lacking := METHODS[method].lacking(model):
        other = "neural" if model.has_networks else "admm"
        raise InputError(f"{name} holds no {lacking}, so it cannot run {method}. Choose {other}, or another model.")


def require_denoiser(methods: Collection[str], noise: Noise) -> None:
    """A stated level must not be dropped in silence."""
    if isinstance(noise, NoiseLevel) and not set(methods) & set(DENOISING_METHODS):
        raise InputError(
            f"Only {in_words(DENOISING_METHODS, 'and')} remove noise, not {' or '.join(methods)}. "
            "Choose one of them, or leave the noise out."
        )
