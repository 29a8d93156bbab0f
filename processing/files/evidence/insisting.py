"""Overruling a veto. No test of samples is perfect, so each yields to a user who insists."""

from collections.abc import Iterator
from contextlib import contextmanager

from polarlab.processing.core.errors import InputError

INSIST_ADVICE = "Only if you know that what you stated is right, add --insist."


@contextmanager
def veto_unless(is_insisted: bool) -> Iterator[None]:
    """Around checks of the samples, and nothing else: their refusal is dropped, or says how to overrule it."""
    try:
        yield
    except InputError as error:
        if not is_insisted:
            raise type(error)(f"{error} {INSIST_ADVICE}") from None
