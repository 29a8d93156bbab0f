"""Designs' scores as plain text, grouped as the paper's tables are."""

from collections.abc import Sequence
from itertools import groupby

from polarlab.app.workflows.meta.evaluate import DesignEvaluation, DesignTrial
from polarlab.processing.metaoptics.scoring import DesignScores

_HEADINGS = ("PSNR dB", "SSIM", "MSE x1e4", "Skill S0", "S1", "S2", "S3")
_PAPER_TABLES = {(1, "mono"): 2, (1, "rgb"): 3, (2, "mono"): 4, (2, "rgb"): 5}
_ZERO, _MEAN = "true S0, no polarization", "true S0, mean polarization"


def evaluation_tables(evaluations: Sequence[DesignEvaluation]) -> str:
    """Neighbours that were scored on the same scenes share a table."""
    tables = []
    for _, group in groupby(evaluations, lambda each: (_title(each), each.own.baselines, each.recipe.gauge)):
        members = list(group)
        first = members[0]
        rows = [[_title(first)], ["", *_HEADINGS, "Throughput", "Frames/s", "Steps", "Atoms"]]
        rows += [[each.name, *_cells(each.own), f"{each.fps:.0f}", str(each.steps), _atoms(each)] for each in members]
        rows += _baseline_rows(first.own)
        others = [(each.name, _other_trials(each)) for each in members]
        for heading in dict.fromkeys(heading for _, trials in others for heading in trials):
            trials = [(name, each[heading]) for name, each in others if heading in each]
            rows += [[heading], *([name, *_cells(each)] for name, each in trials)]
            trial = trials[0][1]
            rows += _baseline_rows(trial) if trial in (first.other_light, first.weak_s3) else []
        tables.append(_aligned(rows))
    return "\n\n".join(tables)


def _other_trials(evaluation: DesignEvaluation) -> dict[str, DesignTrial]:
    trials = {"With a lit surround:": evaluation.lit_surround}
    if evaluation.no_field_stop:
        trials = {
            "With a lit surround, behind its field stop:": evaluation.lit_surround,
            "With a lit surround, and no field stop:": evaluation.no_field_stop,
        }
    if evaluation.weak_s3:
        trials["With weak S3:"] = evaluation.weak_s3
    trials |= {f"With a width error of {nm:+g} nm:": trial for nm, trial in evaluation.width_errors.items()}
    for nm, trial in evaluation.calibrated_width_errors.items():
        trials[f"With a width error of {nm:+g} nm, once calibrated:"] = trial
    trials |= {f"Under lines {nm:g} nm wide:": trial for nm, trial in evaluation.bandwidths.items()}
    for trial in evaluation.other_light, evaluation.other_gauge:
        trials[f"Under {trial.light} light" + (f", gauge {trial.gauge}:" if trial.gauge else ":")] = trial
    return trials


def scores_table(name: str, scores: DesignScores, zero_polarization: DesignScores, throughput: float) -> str:
    rows = [[name, *_numbers(scores), f"{throughput:.1%}"], [_ZERO, *_numbers(zero_polarization)]]
    return _aligned([["", *_HEADINGS, "Throughput"], *rows])


def _title(evaluation: DesignEvaluation) -> str:
    recipe = evaluation.recipe
    like = f" (as the paper's table {_PAPER_TABLES[recipe.stage, recipe.colours]})" * (recipe.light == "coherent")
    scenes = f"{evaluation.scenes} scene{'s' * (evaluation.scenes != 1)} of {evaluation.size_px} px, {evaluation.data}"
    if recipe.mask == "grating":
        lines = ", ".join(f"{1000 * each:g}" for each in recipe.wavelengths_um)
        return f"Grating for incoherent light of {lines} nm, in lines {recipe.bandwidth_nm:g} nm wide: {scenes}"
    return f"Stage {recipe.stage} {recipe.colours.replace('rgb', 'RGB')}, for {recipe.light} light{like}: {scenes}"


def _atoms(evaluation: DesignEvaluation) -> str:
    return "-" if (evaluation.recipe.stage, evaluation.recipe.mask) == (1, "none") else evaluation.atoms


def _baseline_rows(trial: DesignTrial) -> list[list[str]]:
    named = (_ZERO, trial.baselines.zero_polarization), (_MEAN, trial.baselines.mean_polarization)
    return [[name, *_numbers(scores)] for name, scores in named if scores]


def _cells(trial: DesignTrial) -> list[str]:
    return [*_numbers(trial.scores), f"{trial.throughput:.1%}"]


def _numbers(scores: DesignScores) -> list[str]:
    skills = ("-" if skill is None else f"{skill:z.2f}" for skill in scores.skills)
    return [f"{scores.psnr:.2f}", f"{scores.ssim:.4f}", f"{scores.mse * 1e4:.2f}", *skills]


def _aligned(rows: list[list[str]]) -> str:
    """A row of one cell is a heading."""
    body = [row for row in rows if len(row) > 1]
    widths = [max(len(row[column]) for row in body if column < len(row)) for column in range(len(body[0]))]
    return "\n".join(
        "  ".join(["", row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) if len(row) > 1 else row[0]
        for row in rows
    )
