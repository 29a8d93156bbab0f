"""The scene of known light that calibrates a dataset's wave plates, and when it must be taken again."""

import time
from collections.abc import Sequence

from polarlab.processing.checks import Finding
from polarlab.processing.files.dataset.format import DamagedError, DeviceIdentity
from polarlab.processing.files.dataset.reader import Dataset, StoredScene
from polarlab.processing.files.plan import Plan

MAX_AIR_AGE_S = 2 * 3600.0
"""Air sets the scale of every Mueller element, and a lamp is not the same after a break."""


def reference_prompt(plan: Plan) -> str:
    if plan.kind == "mueller":
        return "take any sample out of the beam, for the calibration on air"
    return "fill the picture with a backlit polarizer whose axis is horizontal, for the calibration"


def needs_reference(dataset: Dataset, devices: Sequence[DeviceIdentity]) -> bool:
    """Whether the stored one is missing or damaged, or no longer tells of these devices."""
    try:
        reference = dataset.reference
    except DamagedError:
        return True
    if reference is None or any(reference.problems()):
        return True
    details = reference.record.details
    if dataset.plan.kind == "mueller" and time.time() - details.finished_s > MAX_AIR_AGE_S:
        return True
    return _optics(details.devices) != _optics(devices)


def reference_faults(reference: StoredScene, known: Sequence[Finding]) -> list[Finding]:
    """A flagged calibration flags every scene that is reduced with it, unless `known` already says why."""
    verdict = reference.record.details.verdict
    if not (kinds := [finding.kind for finding in (verdict.faults if verdict else ()) if finding not in known]):
        return []
    sentence = (
        f"The calibration was flagged ({', '.join(dict.fromkeys(kinds))}), so this scene is too. "
        f"Retake {reference.name}, and then this scene."
    )
    return [Finding(kind="inconsistent", severity="fault", sentence=sentence)]


def _optics(devices: Sequence[DeviceIdentity]) -> dict[str, object]:
    return {
        device.role: (device.serial_number, None if device.role == "camera" else device.settings)
        for device in devices
        if device.role != "wheel"
    }
