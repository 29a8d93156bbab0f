"""`polarlab capture`."""

import re
import signal
import sys
from collections.abc import Callable
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NoReturn

import typer

from polarlab.app.cli.options import REPEAT_HELP, PortsOption, ProducersOption, StrobeOption, TriggerOption
from polarlab.app.cli.terminal import (
    cancel_on_interrupt,
    interrupts_handled_by,
    print_message,
    print_result,
    show_progress,
    show_warnings,
)
from polarlab.processing.core.errors import CancelledError, PolarlabError

if TYPE_CHECKING:
    from polarlab.app.workflows.capture.run import CaptureRun
    from polarlab.app.workflows.capture.state import CaptureState
    from polarlab.drivers.camera import Camera
    from polarlab.drivers.discovery import Kind
    from polarlab.drivers.motors import Rotator
    from polarlab.processing.checks import Verdict
    from polarlab.processing.files.plan import Plan


def _device_option(flag: str) -> Any:
    return typer.Option(
        flag, metavar="ID", help=f"The {flag[2:]}'s id in `polarlab devices`. By default, the only one found."
    )


def capture(
    plan_path: Annotated[
        Path | None,
        typer.Argument(metavar="PLAN", help="A TOML plan. By default the dataset's own, or the starter plan."),
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", metavar="DIR", readable=False, help="The dataset's folder, which a capture needs."
        ),
    ] = None,
    simulate: Annotated[bool, typer.Option("--simulate", help="Use a simulated bench, unattended and fast.")] = False,
    scenes: Annotated[
        int | None, typer.Option(metavar="N", help="How many scenes the dataset is to hold. By default, the plan's.")
    ] = None,
    resume: Annotated[bool, typer.Option("--resume", help="Go on from the first unfinished scene.")] = False,
    retake: Annotated[
        list[str] | None, typer.Option(metavar="SCENE", help=f"Take this scene again, and no others. {REPEAT_HELP}")
    ] = None,
    unattended: Annotated[
        bool, typer.Option("--unattended", help="Ask nothing: retry a faulty scene, then flag it.")
    ] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only show the time and disk space needed.")] = False,
    write_plan: Annotated[
        Path | None, typer.Option(metavar="FILE", readable=False, help="Only write the plan, as a start for your own.")
    ] = None,
    camera_id: Annotated[str | None, _device_option("--camera")] = None,
    rotator_ids: Annotated[
        list[str] | None,
        typer.Option(
            "--rotator",
            metavar="[ROLE=]ID",
            help="A rotator's id in `polarlab devices`, or `hand` to turn it yourself. A Mueller plan needs the roles "
            f"light-plate and camera-plate. By default, the role's remembered one, or the only one. {REPEAT_HELP}",
        ),
    ] = None,
    wheel_id: Annotated[str | None, _device_option("--wheel")] = None,
    producers: ProducersOption = None,
    ports: PortsOption = None,
    trigger: TriggerOption = None,
    strobe: StrobeOption = None,
    size: Annotated[
        str | None, typer.Option(metavar="WxH", help="The frame size for --simulate, or for --dry-run with no camera.")
    ] = None,
) -> None:
    """Capture a dataset (ground truth, HDR, full Stokes or Mueller), and check each scene as it is taken."""
    from polarlab.app.workflows.acquire.hand import HAND
    from polarlab.app.workflows.acquire.kinds import kind_for
    from polarlab.app.workflows.capture.estimate import forecast
    from polarlab.app.workflows.capture.run import CaptureRun, scenes_to_take
    from polarlab.app.workflows.capture.simulation import SIMULATED_SIZE, rig_of, simulated_rig
    from polarlab.app.workflows.capture.state import CapturePhase

    if simulate and (camera_id or rotator_ids or wheel_id or producers or ports):
        raise typer.BadParameter("It brings its own devices. Leave it out, or name none.", param_hint="--simulate")
    if size is not None and not (simulate or dry_run):
        raise typer.BadParameter("A real camera has its own. Use it with --simulate or --dry-run.", param_hint="--size")
    if output is None and not (dry_run or write_plan):
        raise typer.BadParameter("Name the dataset's folder.", param_hint="--output")
    frame_size = None if size is None else _width_and_height(size)
    plan = _chosen_plan(plan_path, output if resume or retake else None, scenes)
    if lines := {key: line for key, line in (("trigger", trigger), ("strobe", strobe)) if line is not None}:
        plan = plan.changed(**lines)
    if write_plan is not None:
        plan.save(write_plan)
        print_result(write_plan)
        return
    count = len(scenes_to_take(plan, output, retake=retake or ()) if output and (resume or retake) else plan.scenes)

    with show_warnings(), ExitStack() as stack:
        open_device = partial(_open, stack, {"producers": producers or [], "ports": ports or []})
        if dry_run:
            if frame_size is None and not simulate:
                region = open_device("camera", camera_id, " For a forecast alone, give --size WxH.").settings().region
                frame_size = region.width, region.height
            expected = forecast(plan, *(frame_size or SIMULATED_SIZE), output, scene_count=count)
            print_result(expected.in_words())
            expected.require_room(output or Path())
            return
        assert output is not None
        if simulate:
            rig = stack.enter_context(simulated_rig(plan, frame_size or SIMULATED_SIZE))
        else:
            camera, kind = open_device("camera", camera_id, " To try without one, add --simulate."), kind_for(plan)
            rotators = {
                role: _hand(stack, role, camera) if device_id == HAND else open_device("rotator", device_id)
                for role, device_id in _ids_by_role(rotator_ids or [], kind.rotators).items()
            }
            wheels = {
                role: open_device("wheel", wheel_id) for role in kind.wheels if wheel_id or kind.needs_wheel(plan)
            }
            rig = rig_of(camera, rotators, wheels)
            region = camera.settings().region
            print_message(forecast(plan, region.width, region.height, output, scene_count=count).in_words())
        cancel = stack.enter_context(cancel_on_interrupt())
        operator = stack.enter_context(closing(_Operator()))
        operator.run = CaptureRun(
            plan,
            output,
            resume=resume,
            retake=retake or (),
            unattended=unattended or simulate,
            resume_words="Add --resume",
            on_change=operator.follow,
            cancel=cancel,
        )
        state = operator.run.run(rig)

    if state.phase is CapturePhase.FAILED:
        raise PolarlabError(state.activity)
    if state.phase is CapturePhase.CANCELLED:
        raise CancelledError(state.activity)
    print_message(state.activity)


def _chosen_plan(path: Path | None, resumed: Path | None, scenes: int | None) -> "Plan":
    from polarlab.processing.files.dataset.reader import Dataset, is_dataset
    from polarlab.processing.files.plan import Plan

    if path is not None:
        plan = Plan.load(path)
    else:
        plan = Dataset(resumed).plan if resumed is not None and is_dataset(resumed) else Plan()
    return plan if scenes is None else plan.with_scene_count(scenes)


def _ids_by_role(given: list[str], roles: tuple[str, ...]) -> dict[str, str | None]:
    """None stands for the only rotator that is found."""
    from polarlab.app.workflows.acquire.hand import HAND
    from polarlab.app.workflows.devices.settings import load_settings
    from polarlab.drivers.motors import ROTATOR_ROLES

    def refuse(words: str) -> NoReturn:
        raise typer.BadParameter(words, param_hint="--rotator")

    example = " ".join(f"--rotator {role}=ID" for role in roles)
    ids: dict[str, str | None] = {}
    for text in given:
        role, is_named, device_id = (part.strip() for part in text.partition("="))
        if not roles:
            refuse("This plan turns nothing. Leave it out.")
        if is_named and (role := role.lower()) not in roles:
            refuse(f"This plan has no role {role!r}. Give {example}.")
        if not is_named and len(roles) > 1 and role.lower() != HAND:
            refuse(f"This plan turns two plates, so each needs its role. Give {example}.")
        device_id = device_id if is_named else role
        for each in [role] if is_named else roles:
            if each in ids:
                refuse(f"The {ROTATOR_ROLES[each]} has two rotators. Name one.")
            ids[each] = HAND if device_id.lower() == HAND else device_id
    remembered = load_settings().connected
    for role in (role for role in roles if role not in ids):
        # The window also remembers simulated motors, which turn nothing before a real camera.
        is_real = role != "rotator" and not remembered.get(role, "sim").startswith("sim")
        if not is_real and len(roles) > 1:
            refuse(f"No rotator is known for the {ROTATOR_ROLES[role]}. Give {example}, where ID may be {HAND}.")
        ids[role] = remembered[role] if is_real else None
    motors = [each for each in ids.values() if each != HAND]
    if len(set(motors)) < len(motors):
        refuse(f"{motors[0]} cannot turn both plates. Name another, or {HAND}, for one of them.")
    return {role: ids[role] for role in roles}


def _hand(stack: ExitStack, role: str, camera: "Camera") -> "Rotator":
    from polarlab.app.workflows.acquire.hand import HandRotator
    from polarlab.app.workflows.capture.simulation import stand_in_before

    stand_in = stand_in_before(camera, role)
    return HandRotator(role, stand_in and stack.enter_context(closing(stand_in)))


def _width_and_height(text: str) -> tuple[int, int]:
    if not (found := re.fullmatch(r"\s*([1-9]\d{0,4})\s*[xX×]\s*([1-9]\d{0,4})\s*", text)):
        raise typer.BadParameter("Give a width and a height, such as 720x540.", param_hint="--size")
    return int(found[1]), int(found[2])


def _open(stack: ExitStack, places: dict[str, Any], kind: "Kind", device_id: str | None, hint: str = "") -> Any:
    """The device of this id, or else the only real one of its kind."""
    from polarlab.app.workflows.devices.search import find_devices, find_one, open_found
    from polarlab.drivers.discovery import is_built_in
    from polarlab.drivers.errors import DeviceError

    if device_id is not None:
        matches = [find_one(kind, device_id, **places)]
    else:
        matches = [found for found in find_devices(kinds=(kind,), **places).devices if not is_built_in(found)]
    if not matches:
        raise DeviceError(f"No {kind} was found. `polarlab devices` says why.{hint}")
    if len(matches) > 1:
        raise DeviceError(f"Found {', '.join(found.id for found in matches)}. Choose one with --{kind}.")
    return stack.enter_context(closing(open_found(matches[0])))


class _Operator:
    """Shows the run's progress, and puts its questions."""

    run: "CaptureRun"

    def __init__(self) -> None:
        self._bar = ExitStack()
        self._progress: Callable[[float], None] | None = None
        self._stored = 0

    def close(self) -> None:
        self._bar.close()
        self._progress = None

    def follow(self, state: "CaptureState") -> None:
        from polarlab.app.workflows.capture.state import CapturePhase

        for outcome in state.stored[self._stored :]:
            print_result(self.run.folder / outcome.scene)
            if outcome.flagged:
                sentences = " ".join(finding.sentence for finding in outcome.verdict.faults)
                print_message(f"Warning: {outcome.scene} is flagged. {sentences}")
        self._stored = len(state.stored)
        if state.phase is CapturePhase.WAITING:
            self._ask(f"{state.activity}.", {"c": "capture", "s": "skip"}, "c")
        elif state.phase is CapturePhase.REVIEWING and state.review is not None:
            self._review(state.scene, state.review.verdict, refused=state.review.refused)
        elif state.phase is CapturePhase.HOMING:
            print_message(f"{state.activity}.")
        elif state.phase is CapturePhase.CAPTURING:
            self._progress = self._progress or self._bar.enter_context(show_progress("Capturing"))
            self._progress(state.fraction)

    def _review(self, scene: str, verdict: "Verdict", *, refused: bool) -> None:
        self.close()
        for finding in verdict.findings:
            print_message(f"{finding.severity.capitalize()}: {finding.sentence}")
        choices = {"a": "accept", "r": "retake"} | ({"c": "correct"} if verdict.shifts else {}) | {"s": "skip"}
        if refused:
            del choices["a"]
        self._ask(f"{scene}: {verdict.summary}.", choices, "a" if verdict.passed else "r")

    def _ask(self, question: str, choices: dict[str, str], default: str) -> None:
        from polarlab.app.workflows.capture.state import Decision

        self.close()
        keys = ", ".join(f"{key}{' or Enter' * (key == default)}: {word}" for key, word in choices.items())
        while True:
            print_message(f"{question} [{keys}, q: quit]")
            key = _read_key() or default
            if key == "q":
                self.run.cancel()
                return
            if key in choices:
                self.run.decide(Decision(choices[key]))
                return


def _read_key() -> str:
    """One key from a terminal, or the first letter of a line from a pipe. Enter is empty."""
    try:
        with interrupts_handled_by(signal.default_int_handler):
            if not sys.stdin.isatty():
                return input().strip()[:1].lower()
            key = typer.getchar()[:1].lower()
    except EOFError:
        print_message("No answer can be read. To run without questions, add --unattended.")
        return "q"
    except KeyboardInterrupt:
        return "q"
    # Only Enter takes the default. A terminal that has gone gives nothing at all, which must not accept a scene.
    return {"\r": "", "\n": "", "": "q"}.get(key, key)
