"""A capture run: scene after scene, each accepted or retaken, and safe on the disk before it counts."""

import itertools
import logging
import math
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from polarlab.app.workflows.acquire.engine import Engine
from polarlab.app.workflows.acquire.kind import CaptureKind, Take
from polarlab.app.workflows.acquire.kinds import kind_for
from polarlab.app.workflows.acquire.rig import Rig
from polarlab.app.workflows.capture.estimate import forecast
from polarlab.app.workflows.capture.reference import needs_reference, reference_faults, reference_prompt
from polarlab.app.workflows.capture.rig_checks import require_same_camera, rig_changes, rig_faults
from polarlab.app.workflows.capture.state import CapturePhase, CaptureState, Decision, Review, SceneOutcome
from polarlab.app.workflows.runtime.faults import operator_message
from polarlab.drivers.motors import ROTATOR_ROLES
from polarlab.processing.checks import correct_shifts
from polarlab.processing.core.errors import CancelledError, InputError
from polarlab.processing.core.progress import raise_if_cancelled
from polarlab.processing.core.words import counted, in_words
from polarlab.processing.files.dataset.format import DamagedError, SceneDetails
from polarlab.processing.files.dataset.reader import Dataset, is_dataset
from polarlab.processing.files.dataset.scene import CapturedScene
from polarlab.processing.files.dataset.writer import DatasetWriter
from polarlab.processing.files.plan import Plan

_POLL_S = 0.05
_ANSWERS = {
    CapturePhase.WAITING: {Decision.CAPTURE, Decision.SKIP},
    CapturePhase.REVIEWING: set(Decision) - {Decision.CAPTURE},
}
_SCALE = "Every colour is scaled to reference_exposure_s, in which 1 is the sensor's white. There is no white balance."
_log = logging.getLogger(__name__)


class _SkippedError(Exception):
    pass


def scenes_to_take(plan: Plan, folder: Path, *, retake: Sequence[str] = ()) -> tuple[str, ...]:
    """Those to retake or, if there are none, those that the folder still lacks."""
    held = Dataset(folder).names if is_dataset(folder) else ()
    for name in retake:
        if name not in plan.stored_names:
            raise InputError(f"The plan has no scene {name!r} to retake. Give a name such as {plan.scene_names[0]}.")
    return tuple(dict.fromkeys(retake)) or tuple(name for name in plan.scene_names if name not in held)


class CaptureRun:
    """Call `run` once. Any thread, and `on_change` itself, may call the other methods."""

    def __init__(
        self,
        plan: Plan,
        folder: Path | str,
        *,
        resume: bool = False,
        retake: Sequence[str] = (),
        unattended: bool = False,
        resume_words: str = "Resume",
        on_change: Callable[[CaptureState], None] = lambda state: None,
        cancel: threading.Event | None = None,
    ) -> None:
        self.plan, self.folder, self._resume_words = plan, Path(folder), resume_words
        self._resume, self._retake, self._unattended = resume or bool(retake), tuple(retake), unattended
        self._on_change, self._cancel = on_change, cancel or threading.Event()
        self._state = CaptureState(scene_count=len(plan.scenes))
        self._changed = threading.Condition()
        self._decision: Decision | None = None
        self._paused = self._lens_covered = False
        self._saving: Future[SceneOutcome] | None = None
        self._kept_old: list[str] = []
        self._refusals: dict[str, str] = {}
        self._facts: dict[str, Any] = {}

    @property
    def state(self) -> CaptureState:
        return self._state

    def decide(self, decision: Decision) -> bool:
        """Answer what the run is asking. An answer that does not fit, such as a second key press, gives False."""
        with self._changed:
            if self._decision is not None or decision not in _ANSWERS.get(self._state.phase, ()):
                return False
            self._decision = decision
            self._changed.notify_all()
            return True

    def pause(self) -> None:
        """Hold before the next plane."""
        self._paused = True

    def resume(self) -> None:
        self._paused = False

    def cancel(self) -> None:
        """Stop the motors and drop the scene in hand. A scene that is being saved is saved."""
        self._cancel.set()

    def run(self, rig: Rig) -> CaptureState:
        """Block until the run has ended, and return how. Faults end it in `CapturePhase.FAILED`, and are not raised."""
        try:
            with ExitStack() as cleanup:
                self._run(rig, cleanup)
        except CancelledError:
            return self._end(CapturePhase.CANCELLED, "Cancelled.")
        except Exception as error:
            _log.info("The capture stopped", exc_info=error)
            return self._end(CapturePhase.FAILED, operator_message(error, "The capture"))
        return self._end(CapturePhase.FINISHED, "")

    def _run(self, rig: Rig, cleanup: ExitStack) -> None:
        plan, kind = self.plan, kind_for(self.plan)
        self._publish(activity="Preparing")
        rig = self._rig = kind.devices_for(plan, rig)
        if plan.darks and not kind.dark_slot(plan) and self._unattended and rig.bench is None:
            raise InputError("The plan's darks need someone to cover the lens. Attend the run, or set darks = false.")
        if rig.by_hand and self._unattended and not all(rig.rotators[role].info.simulated for role in rig.by_hand):
            raise InputError(f"Someone must turn the {ROTATOR_ROLES[rig.by_hand[0]]} by hand. Attend the run.")
        if self._retake and not is_dataset(self.folder):
            raise InputError(f"{self.folder} holds no dataset, so nothing can be retaken. Check the folder's name.")
        region = rig.camera.settings().region
        self._size = region.width, region.height
        if not is_dataset(self.folder):
            forecast(plan, *self._size, self.folder).require_room(self.folder)

        self._writer = cleanup.enter_context(DatasetWriter(self.folder, plan, resume=self._resume))
        names = scenes_to_take(plan, self.folder, retake=self._retake)
        count = len(names) if self._retake else len(plan.scenes)
        expected = forecast(plan, *self._size, self.folder, scene_count=1 if self._retake else len(names))
        self._publish(scene_count=count, scenes_done=count - len(names))
        if not names and not self._writer.dataset.missing:
            return
        require_same_camera(self._writer.dataset, self._size, simulated=rig.camera.info.simulated)
        self._rig_faults = rig_faults(rig)
        self._publish(warnings=(*(each.sentence for each in self._rig_faults), *rig_changes(self._writer.dataset, rig)))
        for warning in self._state.warnings:
            _log.warning("%s", warning)
        expected.require_room(self.folder)
        self._saver = cleanup.enter_context(ThreadPoolExecutor(1, "capture-save"))
        cleanup.callback(self._collect, wait=True)
        engine = cleanup.enter_context(Engine(rig, self._cancel, plan.settle_s, self._ask_to_turn))
        engine.use_lines(plan.trigger, plan.strobe)
        engine.use_full_depth()
        self._devices = rig.identities()
        engine.home(lambda activity: self._publish(phase=CapturePhase.HOMING, activity=activity))
        taker = kind(plan, engine, self._report, self._cover_lens)
        if plan.reference_name:
            self._calibrate(plan.reference_name, taker, len(names) * expected.scene_s / rig.speed_up)
            names = tuple(name for name in names if name != plan.reference_name)

        for number, name in enumerate(names):
            remaining_s = (len(names) - number) * expected.scene_s / rig.speed_up
            self._publish(
                scene=name, attempt=0, scene_fraction=0.0, remaining_s=remaining_s, phase=CapturePhase.PREPARING
            )
            room_for = 1 + (self._saving is not None)
            forecast(plan, *self._size, self.folder, scene_count=room_for).require_room(self.folder)
            with suppress(_SkippedError):
                self._scene(name, taker)

    def _calibrate(self, name: str, taker: CaptureKind, remaining_s: float) -> None:
        """From the stored reference, so that a resumed run reduces its scenes as the first one did."""
        if name in self._retake or needs_reference(self._writer.dataset, self._devices):
            if self._unattended and self._rig.bench is None and name not in self._retake and self._writer.dataset.names:
                raise InputError(
                    f"The calibration is out of date or damaged, and a sample may be in the beam. Retake {name} first."
                )
            self._publish(phase=CapturePhase.PREPARING, scene=name, remaining_s=remaining_s)
            with suppress(_SkippedError):
                self._scene(name, taker)
            self._collect(wait=True)
            if not self._state.stored and needs_reference(self._writer.dataset, self._devices):
                raise InputError(self._refusals.pop(name, f"The scenes need the calibration, {name}. Take it first."))
        reference = self._writer.dataset.scene(name)
        taker.calibrate(reference)
        self._rig_faults = [*self._rig_faults, *reference_faults(reference, self._rig_faults)]
        self._facts = {"reference_started_s": reference.record.details.started_s}

    def _scene(self, name: str, taker: CaptureKind) -> None:
        best = None
        for attempt in itertools.count(1):
            self._arrange(name, attempt)
            started_s = time.time()
            take = taker.take_reference() if name == self.plan.reference_name else taker.take()
            take.planes.flags.writeable = False
            review = Review(**vars(take), scene=name, attempt=attempt)
            if self._unattended:
                self._publish(review=review, activity=take.verdict.summary)
                if best is None or self._fault_count(take) <= self._fault_count(best[0]):
                    best = take, started_s
                if self._fault_count(take) and attempt <= self.plan.retries:
                    continue
                take, started_s = best
                if take.refused:
                    self._refusals[name] = " ".join(finding.sentence for finding in take.verdict.faults)
                    return
                if name in self._retake and (self._fault_count(take) or self._rig_faults) and self._holds_sound(name):
                    self._kept_old.append(name)
                    return
                decision = Decision.ACCEPT
            else:
                decision = self._ask(CapturePhase.REVIEWING, take.verdict.summary, review=review)
                while take.refused and decision is not Decision.RETAKE:
                    decision = self._ask(CapturePhase.REVIEWING, "This take gave no result. Retake it, or skip it")
            if decision is Decision.RETAKE:
                continue
            self._collect(wait=True)
            self._publish(phase=CapturePhase.SAVING, activity=f"Saving {name}")
            correct = decision is Decision.CORRECT or self.plan.correct_shifts
            self._saving = self._saver.submit(self._save, name, take, attempt, started_s, correct)
            # An operator clears the table next, so must first know that the scene is safe.
            self._collect(wait=not self._unattended)
            return

    def _arrange(self, name: str, attempt: int) -> None:
        bench, covered, reference = self._rig.bench, self._lens_covered, self.plan.reference_name
        if bench is not None and (attempt == 1 or covered):
            number = 0 if name == reference else self.plan.scene_names.index(name) + 1
            bench.set_out(number, (name, *self.plan.tags_of(name)))
        if not self._unattended and (attempt == 1 or covered):
            task = reference_prompt(self.plan) if name == reference else f"arrange {name}"
            self._ask(CapturePhase.WAITING, f"Uncover the lens, and {task}" if covered else task[0].upper() + task[1:])
        self._lens_covered = False
        self._publish(phase=CapturePhase.CAPTURING, attempt=attempt, review=None, scene_fraction=0.0)

    def _cover_lens(self) -> None:
        self._lens_covered = True
        if not self._unattended:
            self._ask(CapturePhase.WAITING, "Cover the lens, for the darks")
        if (bench := self._rig.bench) is not None:
            bench.cover_lens()

    def _ask_to_turn(self, turns: Mapping[str, float]) -> None:
        if not self._unattended:
            words = [f"the {ROTATOR_ROLES[role]} to {angle_deg:g}°" for role, angle_deg in turns.items()]
            before = self._state.activity
            self._ask(CapturePhase.WAITING, f"Turn {in_words(words, 'and')}", turns=dict(turns))
            self._publish(activity=before)

    def _fault_count(self, take: Take) -> float:
        if take.refused:
            return math.inf
        return 0 if self.plan.correct_shifts and take.verdict.correctable else len(take.verdict.kinds)

    def _holds_sound(self, name: str) -> bool:
        """Nobody has chosen a faulty retake over a good scene."""
        dataset = self._writer.dataset
        if name in dataset.stored_names:
            with suppress(DamagedError):
                scene = dataset.scene(name)
                return not scene.record.details.flagged and not any(scene.problems())
        return False

    def _save(self, name: str, take: Take, attempts: int, started_s: float, correct: bool) -> SceneOutcome:
        verdict = take.verdict.with_faults(self._rig_faults)
        images, originals = take.planes if take.mosaic is None else None, None
        if correct and verdict.shifts and images is not None:
            images, originals = correct_shifts(images, verdict.shifts), images
        flagged = not (verdict.passed or (originals is not None and verdict.correctable))
        exposures_s = take.exposures_s if self.plan.has_filters else take.exposures_s[:1]
        details = SceneDetails(
            simulated=any(device.simulated for device in self._devices),
            started_s=started_s,
            finished_s=max(plane.details.finished_s or started_s for plane in take.raw_planes),
            devices=self._devices,
            exposures_s=exposures_s,
            colour_scales=tuple(min(exposures_s) / exposure_s for exposure_s in exposures_s),
            verdict=verdict,
            flagged=flagged,
            attempts=attempts,
            extra={"reference_exposure_s": min(exposures_s), "scale": _SCALE, **self._facts, **take.facts},
        )
        result = take.save_result if take.image or take.mueller else None
        scene = CapturedScene(details, take.raw_planes, images, originals, result)
        self._writer.add(name, scene, retake=name in (*self._retake, self.plan.reference_name))
        return SceneOutcome(name, verdict, attempts, flagged)

    def _collect(self, *, wait: bool) -> None:
        """Count the scene that was being saved, or raise what stopped it."""
        if self._saving is not None and (wait or self._saving.done()):
            saving, self._saving = self._saving, None
            state, outcome = self._state, saving.result()
            fraction = 0.0 if outcome.scene == state.scene else state.scene_fraction
            done = state.scenes_done + (outcome.scene != self.plan.reference_name or outcome.scene in self._retake)
            self._publish(stored=(*state.stored, outcome), scenes_done=done, scene_fraction=fraction)

    def _report(self, activity: str, fraction: float) -> None:
        self._collect(wait=self._paused)
        if self._paused:
            self._publish(phase=CapturePhase.PAUSED, activity="Paused")
            while self._paused and not self._cancel.wait(_POLL_S):
                pass
        raise_if_cancelled(self._cancel)
        self._publish(phase=CapturePhase.CAPTURING, activity=activity, scene_fraction=fraction)

    def _ask(self, phase: CapturePhase, activity: str, **changes: Any) -> Decision:
        raise_if_cancelled(self._cancel)
        self._publish(phase=phase, activity=activity, **changes)
        with self._changed:
            # An acceptance that came just before a cancel still counts.
            while self._decision is None:
                raise_if_cancelled(self._cancel)
                self._changed.wait(_POLL_S)
            decision, self._decision = self._decision, None
            self._state = replace(self._state, phase=CapturePhase.CAPTURING, turns={})
        if decision is Decision.SKIP:
            raise _SkippedError
        return decision

    def _end(self, phase: CapturePhase, cause: str) -> CaptureState:
        state, parts = self._state, [cause]
        flagged = sum(outcome.flagged for outcome in state.stored)
        if phase is CapturePhase.FINISHED or state.scenes_done or state.scene:
            verb = "Retook" if self._retake else "The dataset holds"
            parts.append(f"{verb} {state.scenes_done} of {counted(state.scene_count, 'scene')}.")
            if flagged:
                parts.append(f"This run flagged {flagged}.")
            if self._kept_old:
                parts.append(f"The retake of {', '.join(self._kept_old)} was faulty, so the earlier one stays.")
            if self._refusals:
                parts.append(f"No result came of {', '.join(self._refusals)}. {next(iter(self._refusals.values()))}")
            if state.scenes_done < state.scene_count and not self._retake:
                parts.append(f"{self._resume_words} to take the rest.")
        if state.stored:
            parts += state.warnings
        activity = " ".join(filter(None, parts))
        self._publish(phase=phase, activity=activity, scene_fraction=0.0, remaining_s=0.0, turns={})
        return self._state

    def _publish(self, **changes: Any) -> None:
        with self._changed:
            state = self._state = replace(self._state, **changes)
        self._on_change(state)
