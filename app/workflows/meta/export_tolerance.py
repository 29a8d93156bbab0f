"""Scoring a design as it would be made, and the verdict on whether it survives a width error."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from threading import Event
from typing import Literal

import numpy as np
import scipy

from polarlab.app.workflows.meta.export_settings import FabricationSettings
from polarlab.processing.core.progress import Progress
from polarlab.processing.metaoptics.data import load_split, split_ranges
from polarlab.processing.metaoptics.design import Design
from polarlab.processing.metaoptics.fabrication.layout import lay_out, on_grid
from polarlab.processing.metaoptics.fabrication.rules import contact_in
from polarlab.processing.metaoptics.fabrication.solving import Solving, SolvingMethod, with_solver_values
from polarlab.processing.metaoptics.library import AtomLibrary
from polarlab.processing.metaoptics.rcwa import DEFAULT_ORDERS
from polarlab.processing.metaoptics.scoring import (
    DesignScores,
    baseline_scores,
    expose,
    score,
    self_calibrated,
    truth_under,
)

MAX_LOSS_DB = 1.5

Outcome = Literal["survives", "survives-calibrated", "fails"]

_SCENE_PIXELS = 1 << 21


@dataclass(frozen=True)
class Case:
    """The design's own decoder behind one version of its optics."""

    name: str
    width_error_nm: float
    solving: Solving | None
    """None for the design as it was trained."""
    scores: DesignScores
    throughput: float
    scene_mses: tuple[float, ...]
    calibrated: bool = False
    """Whether the decoder was first given this version's six uniform frames."""


@dataclass(frozen=True)
class Survival:
    outcome: Outcome
    width_error_nm: float
    loss_db: float
    """Of the worst version, against the better of the design as trained and as drawn."""
    calibrated_loss_db: float | None
    """None for a design that cannot be calibrated."""
    is_certain: bool
    """False where other scenes of the same kind might give another outcome."""
    words: str


@dataclass(frozen=True, eq=False)
class Rescoring:
    cases: tuple[Case, ...]
    made: Design
    """As drawn, with the table's or the solver's transmissions."""
    method: SolvingMethod
    scenes: int
    scene_px: int
    guess: DesignScores
    survival: Survival


def rescore(
    design: Design,
    library: AtomLibrary,
    settings: FabricationSettings,
    progress: Progress = lambda done: None,
    cancel: Event | None = None,
) -> Rescoring:
    recipe, drawn = design.recipe, on_grid(design, settings.grid_nm)
    method = settings.rescore or ("solver" if settings.orders or library.orders else "table")
    orders = (settings.orders or library.orders or DEFAULT_ORDERS) if method == "solver" else None
    side = design.scene_px(settings.size_px)
    count = settings.scenes or min(len(split_ranges(recipe.scenes)[2]), max(_SCENE_PIXELS // side**2, 4))
    scenes = load_split(recipe, "test", count, side, cancel, names=design.image_names)

    def case(name: str, optics: Design, error_nm: float = 0, solving: Solving | None = None) -> Case:
        exposure = expose(optics, optics.system(settings.size_px), scenes, cancel=cancel)
        mses = tuple(np.square(exposure.estimate - exposure.truth).mean((1, 2, 3, 4), dtype=float).tolist())
        scores, is_calibrated = score(exposure.estimate, exposure.truth), optics.calibration is not None
        return Case(name, error_nm, solving, scores, exposure.throughput, mses, is_calibrated)

    def advance(number: int, done: float) -> None:
        progress((number + done) / len(errors_nm))

    errors_nm = 0.0, -settings.width_error_nm, settings.width_error_nm
    max_pillars = max(settings.solves // (len(errors_nm) * 2 * len(recipe.wavelengths_um)), 1)
    cases, versions = [case(f"{design.atom_values}, as trained", design)], []
    for number, error_nm in enumerate(errors_nm):
        made, solving = with_solver_values(
            drawn,
            library,
            width_error_nm=error_nm,
            orders=orders,
            max_pillars=max_pillars,
            progress=partial(advance, number),
            cancel=cancel,
        )
        versions.append(made)
        name = f"{method}, {f'{error_nm:+g} nm' if error_nm else 'as drawn'}"
        cases.append(case(name, made, error_nm, solving))
        if made.grating:
            cases.append(case(f"{name}, calibrated", self_calibrated(made), error_nm, solving))
        advance(number, 1)
    guess = baseline_scores(truth_under(recipe.light, scenes))
    survival = survival_of(cases, guess.psnr)
    # The solver takes each pillar among like, unturned neighbours, so its scores know nothing of a merger.
    for name, layout in lay_out(versions[-1], library.materials.period_um, settings.size_px).items():
        if place := contact_in(layout, cancel):
            words = (
                f"This design does not survive a width error of ±{settings.width_error_nm:g} nm: the wider pillars of "
                f"{name} touch {place}, which no score covers. Ask your fabricator for a tighter tolerance."
            )
            survival = replace(survival, outcome="fails", is_certain=True, words=words)
    return Rescoring(tuple(cases), versions[0], method, len(scenes), side, guess, survival)


def survival_of(cases: Sequence[Case], guess_db: float) -> Survival:
    """A design survives if no version of it loses over `MAX_LOSS_DB`, and each still beats the guess."""
    error_nm = max(case.width_error_nm for case in cases)
    best = max((case for case in cases if not case.width_error_nm), key=_psnr)
    made = [case for case in cases if case.solving]
    plain = min((case for case in made if not case.calibrated), key=_psnr)
    calibrated = min((case for case in made if case.calibrated), key=_psnr, default=None)

    def loss_db(case: Case) -> float:
        return best.scores.psnr - case.scores.psnr

    def holds(case: Case) -> bool:
        return loss_db(case) <= MAX_LOSS_DB and case.scores.psnr > guess_db

    change = f"its {best.scores.psnr:.1f} dB become {plain.scores.psnr:.1f} at worst"
    change += f", or {calibrated.scores.psnr:.1f} once calibrated" if calibrated else ""
    tolerance = f"a width error of ±{error_nm:g} nm"
    outcome: Outcome
    if holds(plain):
        outcome, words = "survives", f"This design survives {tolerance}: {change}."
    elif calibrated and holds(calibrated):
        outcome = "survives-calibrated"
        words = (
            f"This design survives {tolerance} only once calibrated: {change}. "
            "Calibrate each made part from six uniform frames, with `polarlab meta calibrate`."
        )
    else:
        remedy = "Ask your fabricator for a tighter tolerance and check that, or choose another design."
        if best.scores.psnr <= guess_db:
            remedy = "It recovers no polarization even without an error, so choose another design."
        elif not any(holds(case) for case in made if not case.width_error_nm):
            remedy = "It fails even as drawn, so use a finer grid, or train it again."
        outcome = "fails"
        words = (
            f"This design does not survive {tolerance}: {change}. It may lose {MAX_LOSS_DB:g} dB, and must beat the "
            f"{guess_db:.1f} dB of guessing no polarization. {remedy}"
        )
    # A failure rests on the worst version alone, and a pass on every version.
    deciding = {
        "survives": [case for case in made if not case.calibrated],
        "survives-calibrated": [plain, *(case for case in made if case.calibrated)],
        "fails": [plain, calibrated or plain],
    }
    doubt = _doubt(deciding[outcome], best, guess_db)
    return Survival(
        outcome, error_nm, loss_db(plain), loss_db(calibrated) if calibrated else None, not doubt, words + doubt
    )


def _psnr(case: Case) -> float:
    return -math.inf if math.isnan(case.scores.psnr) else case.scores.psnr


def _doubt(deciding: list[Case], best: Case, guess_db: float) -> str:
    """Words for a loss whose 95% interval over the scenes holds the limit, and none for any other."""
    count = len(best.scene_mses)
    if count == 1:
        return " One scene cannot settle this, so score more."
    for case in deciding:
        shares = [np.divide(each.scene_mses, np.mean(each.scene_mses)) for each in (case, best)]
        standard_error = np.std(shares[0] - shares[1], ddof=1) / count**0.5
        margin_db = 10 / math.log(10) * scipy.special.stdtrit(count - 1, 0.975) * standard_error
        loss_db = best.scores.psnr - case.scores.psnr
        if case.scores.psnr > guess_db and abs(loss_db - MAX_LOSS_DB) < margin_db:
            return (
                f" This is not certain: {count} scenes put the loss at {loss_db:.1f} ± {margin_db:.1f} dB, "
                f"against the limit of {MAX_LOSS_DB:g}."
            )
    return ""
