"""Whether the rig has a known zero, and is the one that took the dataset's earlier scenes."""

from collections.abc import Iterator
from contextlib import suppress

from polarlab.app.workflows.acquire.rig import ROTATOR, Rig
from polarlab.app.workflows.devices.settings import load_settings
from polarlab.drivers.motors import ROTATOR_ROLES, Mounting
from polarlab.processing.checks import Finding
from polarlab.processing.core.errors import InputError
from polarlab.processing.files.dataset.format import DamagedError, SceneRecord
from polarlab.processing.files.dataset.reader import Dataset


def require_same_camera(dataset: Dataset, size: tuple[int, int], *, simulated: bool) -> None:
    if (record := next(_readable_records(dataset), None)) is None:
        return
    if record.details.simulated != simulated:
        held, other = ("real", "simulated") if simulated else ("simulated", "real")
        raise InputError(f"{dataset.folder} holds {held} scenes. Choose another folder for {other} ones.")
    if (record.width, record.height) != size:
        raise InputError(
            f"The scenes in {dataset.folder} are {record.width}×{record.height}, but the camera now gives "
            f"{size[0]}×{size[1]}. Use the same camera and region."
        )


def rig_faults(rig: Rig) -> list[Finding]:
    """What flags every scene that is stored, and no retake can cure."""
    motors = {role: each for role, each in rig.rotators.items() if not (each.info.simulated or role in rig.by_hand)}
    # A polarizer may have been aligned with the stage's home, which the operator says by storing that zero.
    return [
        Finding(kind="inconsistent", severity="fault", sentence=_unset_zero(role))
        for role, each in motors.items()
        if each.mounting == Mounting() and load_settings().rotators.get(each.info.id) != Mounting()
    ]


def _unset_zero(role: str) -> str:
    if role == ROTATOR:
        return (
            "The polarizer's zero and direction have not been set, so every AoP may be turned or mirrored, and scenes "
            "are flagged. Find the zero first: in Capture, or with `polarlab calibrate zero`."
        )
    return (
        f"The zero and direction of the {ROTATOR_ROLES[role]} have not been set, so its fast and slow axes may be "
        "swapped, which reverses S3, and scenes are flagged. Turn its fast axis to 0°, and press Here in Devices."
    )


def rig_changes(dataset: Dataset, rig: Rig) -> list[str]:
    """Warnings and no refusal, since a polarizer that was remounted rightly has a new zero."""
    latest = max(_readable_records(dataset), key=lambda record: record.details.started_s, default=None)
    if latest is None:
        return []
    before, changes = {device.role: device for device in latest.details.devices}, []
    for now in rig.identities():
        if (old := before.get(now.role)) is None:
            continue
        if now.role == "camera" and (old.name, old.serial_number) != (now.name, now.serial_number):
            changes.append(
                f"{latest.name} was taken with another camera ({old.name} {old.serial_number}). "
                "Check that the dataset is meant to mix them."
            )
        if now.role in rig.rotators and old.settings != now.settings:
            changes.append(
                f"The {ROTATOR_ROLES[now.role]}'s zero or direction has changed since {latest.name}. Unless it was "
                "remounted, angles differ between scenes: find the zero again, and retake those that had the wrong one."
            )
    return changes


def _readable_records(dataset: Dataset) -> Iterator[SceneRecord]:
    for name in dataset.stored_names:
        with suppress(DamagedError):
            yield dataset.scene(name).record
