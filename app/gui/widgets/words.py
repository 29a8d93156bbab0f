"""Causes, warnings and reports, as the operator reads them."""

import math
import re
from collections.abc import Sequence

from rich.filesize import decimal

from polarlab.app.workflows.batch import Report
from polarlab.processing.core.words import counted
from polarlab.processing.files.evidence.insisting import INSIST_ADVICE

_MAX_WARNINGS = 3
_MAX_WARNING_LENGTH = 400
_OPTIONS = {
    "--layout": "the layout",
    "--tiles": "the tile order",
    "--bits": "the bit depth",
    "--alignment": "the alignment",
    "--gamma": "the gamma",
    "--size": "the size",
    "--pixel-format": "the pixel format",
    "--byte-order": "the byte order",
    "--header-bytes": "the header",
    "--trailer-bytes": "the trailer",
    "--angles": "the angles",
    "--bayer": "the Bayer pattern",
    "--axes": "the axes",
    "--array": "the array",
    "--row-order": "the row order",
}
_INSIST_WORDS = "Only if you know that your answers are right, tick “Insist on these answers”."
_OPTION = re.compile("|".join(_OPTIONS))


def without_options(message: str, advice: str = "Check {} here.") -> str:
    """Readers word their advice for the command line. `advice` takes its place, and is given the fields' names."""
    if INSIST_ADVICE in message:
        return f"{without_options(message.replace(f' {INSIST_ADVICE}', ''), advice)} {_INSIST_WORDS}"
    message = re.sub(r"(is likely|it is) --layout ", r"\1 ", message)
    if not (fields := dict.fromkeys(_OPTIONS[option] for option in _OPTION.findall(message))):
        return message
    kept = [sentence for sentence in re.split(r"(?<=\.) ", message) if not _OPTION.search(sentence)]
    return " ".join((*kept, advice.format(" and ".join(fields))))


def cause_words(message: str) -> str:
    """The workflow words its advice for the command line."""
    message = without_options(message, "Click Choose under Import settings, and state {}.")
    return message.replace("Add --overwrite", "Tick “Replace earlier exports”")


def time_left_words(left_s: float | None) -> str:
    """Coarse, since it is an estimate that must not flicker."""
    if left_s is None:
        return ""
    if left_s <= 55:
        return f"{5 * math.ceil(left_s / 5)} s left"
    hours, minutes = divmod(round(left_s / 60), 60)
    return f"{hours} h {minutes} min left" if hours else f"{minutes} min left"


def warning_words(warnings: Sequence[str]) -> str:
    """The first few, a line each."""
    distinct = list(dict.fromkeys(warnings))
    lines, rest = [each[:_MAX_WARNING_LENGTH] for each in distinct[:_MAX_WARNINGS]], len(distinct) - _MAX_WARNINGS
    return "\n".join(lines + [f"The log, under Help, has {counted(rest, 'more warning')}."] * (rest > 0))


def report_words(report: Report, *, is_compressed: bool = False) -> str:
    parts, planned = [], "{} to write, about {}" + " before compression" * is_compressed
    for status, words in (("planned", planned), ("written", "{} written, {}")):
        if chosen := [outcome for outcome in report.outcomes if outcome.status == status]:
            files, size_bytes = sum(each.files for each in chosen), sum(each.size_bytes for each in chosen)
            parts.append(words.format(counted(files, "file"), decimal(size_bytes)))
    if finished := sum(outcome.finished_before for outcome in report.outcomes):
        parts.append(f"{counted(finished, 'file')} finished before")
    if failed := len({outcome.source for outcome in report.failures}):
        parts.append(f"{counted(failed, 'input')} failed")
    if report.cancelled:
        parts.append("cancelled")
    return " · ".join(parts) or "Nothing to export"


def with_uncertainty(value: float, uncertainty: float, sign: str = "") -> str:
    """To the uncertainty's second digit."""
    if not math.isfinite(value):
        return "–"
    if not math.isfinite(uncertainty):
        return f"{value:{sign}.4g}"
    decimals = min(max(1 - math.floor(math.log10(uncertainty)), 0), 5) if uncertainty > 0 else 4
    return f"{value:{sign}z.{decimals}f} ± {max(uncertainty, 1e-5 * (uncertainty > 0)):.{decimals}f}"
