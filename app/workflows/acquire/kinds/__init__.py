"""The kinds of capture."""

from polarlab.app.workflows.acquire.kind import CaptureKind
from polarlab.app.workflows.acquire.kinds.hdr import HdrCapture
from polarlab.app.workflows.acquire.kinds.mosaic import MosaicCapture
from polarlab.app.workflows.acquire.kinds.mueller import MonoMuellerCapture, MuellerCapture
from polarlab.app.workflows.acquire.kinds.rig import RigCapture
from polarlab.app.workflows.acquire.kinds.stokes import MonoStokesCapture, StokesCapture
from polarlab.processing.files.plan import Plan

_ALL = RigCapture, MosaicCapture, HdrCapture, StokesCapture, MonoStokesCapture, MuellerCapture, MonoMuellerCapture
KINDS: dict[str, type[CaptureKind]] = {kind.name: kind for kind in _ALL}


def kind_for(plan: Plan) -> type[CaptureKind]:
    asked = {"kind": plan.kind, "camera": plan.camera}
    return next(kind for kind in KINDS.values() if kind.plan_values.items() <= asked.items())
