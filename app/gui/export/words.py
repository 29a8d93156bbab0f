"""Sizes and reports, as the operator reads them."""

from PySide6.QtCore import QLocale

from polarlab.app.gui.import_fields import without_options
from polarlab.app.workflows.batch import Report


def size_words(size_bytes: int) -> str:
    return QLocale.c().formattedDataSize(size_bytes, 1, QLocale.DataSizeFormat.DataSizeSIFormat)


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"


def cause_words(message: str) -> str:
    """The workflow words its advice for the command line."""
    message = without_options(message, "Click Choose under Import settings, and state {}.")
    return message.replace("Add --overwrite", "Tick “Replace earlier exports”")


def report_words(report: Report) -> str:
    parts = []
    for status, words in (("planned", "{} to write, about {}"), ("written", "{} written, {}")):
        if chosen := [outcome for outcome in report.outcomes if outcome.status == status]:
            files, size_bytes = sum(each.files for each in chosen), sum(each.size_bytes for each in chosen)
            parts.append(words.format(counted(files, "file"), size_words(size_bytes)))
    if finished := sum(outcome.finished_before for outcome in report.outcomes):
        parts.append(f"{counted(finished, 'file')} finished before")
    if failed := len({outcome.source for outcome in report.failures}):
        parts.append(f"{counted(failed, 'input')} failed")
    if report.cancelled:
        parts.append("cancelled")
    return " · ".join(parts) or "Nothing to export"
