"""What the review of a captured scene shows beside its products. `SceneChecks` gives them, and names each."""

from dataclasses import replace
from typing import NoReturn

from polarlab.processing.core.errors import InputError
from polarlab.processing.products import Product


def _refuse(_: object) -> NoReturn:
    raise InputError("Only a scene under review has planes and a residual. Open it under Datasets.")


PLANE = Product(
    name="plane",
    title="Plane",
    help="One image of a scene, as it was taken",
    derive=_refuse,
    needs_reference=True,
    is_listed=False,
    plain_title="Plane",
)
RESIDUAL = replace(PLANE, name="residual", title="Residual", help="What no light explains", plain_title=None)
