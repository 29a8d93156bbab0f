"""What the soak counts as a fault: unexpected exceptions, hangs, leftovers of a closed window, and damaged files."""

import csv
import faulthandler
import json
import logging
import re
import sys
import threading
import traceback
import zipfile
from collections import Counter
from contextlib import contextmanager, suppress
from pathlib import Path

import cv2
import numpy as np
import psutil
import scipy.io
from PySide6.QtCore import qInstallMessageHandler

from polarlab.app.workflows.library.verify import verify
from polarlab.app.workflows.runtime.places import log_file
from polarlab.processing.core.errors import PolarlabError
from polarlab.processing.files.dataset.reader import is_dataset
from polarlab.processing.storage.writing import PARTIAL_PREFIX

PATIENCE_S = 180
"""A wait that takes longer is a hang. It allows for kernels that are compiled on first use."""

_QT_FAULT = re.compile(r"thread|QObject::|QPainter|QBackingStore|QCoreApplication::|recursive|ambiguous", re.IGNORECASE)


class Watch(logging.Handler):
    """Collects faults from every thread."""

    def __init__(self):
        super().__init__()
        self.faults = Counter()
        self.remarks = Counter()
        """What Qt said that is no fault."""

    def fault(self, words):
        if not self.faults[words]:
            print(f"FAULT: {words}", file=sys.stderr, flush=True)
        self.faults[words] += 1

    def require(self, condition, words):
        if not condition:
            self.fault(words)

    def caught(self, where, error):
        self.fault(f"{where}:\n{''.join(traceback.format_exception(error))}")

    def emit(self, record):
        """Whatever is caught and logged counts too, unless it is an error that is meant for the operator."""
        error = record.exc_info and record.exc_info[1]
        if error and not isinstance(error, PolarlabError):
            self.caught(f"Logged by {record.name}", error)
        elif record.name == "py.warnings":
            self.fault(record.getMessage())

    @contextmanager
    def listening(self):
        hooks = sys.excepthook, threading.excepthook, sys.unraisablehook
        sys.excepthook = lambda _kind, error, _traceback: self.caught("In the window's thread", error)
        threading.excepthook = lambda raised: self.caught("In a thread", raised.exc_value)
        sys.unraisablehook = lambda raised: self.caught("In a finalizer", raised.exc_value)
        qt_handler = qInstallMessageHandler(self._hear_qt)
        logging.getLogger().addHandler(self)
        try:
            yield
        finally:
            logging.getLogger().removeHandler(self)
            qInstallMessageHandler(qt_handler)
            sys.excepthook, threading.excepthook, sys.unraisablehook = hooks

    def _hear_qt(self, _kind, _context, message):
        if _QT_FAULT.search(message):
            self.fault(f"Qt: {message}")
        else:
            self.remarks[message] += 1


def pat_watchdog():
    """Unless this is called again in time, every thread's stack is printed and the process ends with status 1."""
    faulthandler.dump_traceback_later(PATIENCE_S, exit=True)


def idle_timers():
    """The timers that close the networks after a rest. They hold nothing else, and end by themselves."""
    return [thread for thread in threading.enumerate() if isinstance(thread, threading.Timer) and thread.daemon]


def leftovers(folder, threads_before):
    """Threads, child processes, and open files in a folder, in words."""
    process, timers = psutil.Process(), idle_timers()
    found = [f"the thread {each.name}" for each in threading.enumerate() if each not in (*threads_before, *timers)]
    for child in process.children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            # multiprocessing starts this one for the life of the program.
            if child.status() == psutil.STATUS_ZOMBIE or "resource_tracker" not in " ".join(child.cmdline()):
                found.append(f"the process {child.pid}")
    opened = {Path(file.path) for file in process.open_files()} - {log_file()}
    return found + [f"the open file {path}" for path in opened if path.is_relative_to(folder)]


def damage_in(folder):
    """Read every file in a folder, and say what is temporary or not whole."""
    found = []
    for path in sorted(folder.rglob("*")):
        try:
            if path.name.startswith(PARTIAL_PREFIX):
                raise ValueError("it is temporary")
            if is_dataset(path) if path.is_dir() else path.name.startswith(("recording", "snapshot")):
                _read_checked(path)
            elif path.is_file():
                _read(path)
        except Exception as error:
            found.append(f"{path} is not whole: {error}")
    return found


def _read_checked(path):
    # Pictures and tables are named after their recording, but carry no checksums.
    if path.suffix in (".npz", ".jpg", ".png", ".pdf", ".svg", ".mp4", ".csv"):
        _read(path)
    elif problems := verify(path).problems:
        raise ValueError(" ".join(problems))


def _read(path):
    match path.suffix:
        case ".npz" | ".checkpoint":
            with zipfile.ZipFile(path) as archive:
                is_whole = archive.testzip() is None
        case ".png" | ".tif" | ".jpg":
            is_whole = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_UNCHANGED) is not None
        case ".mat":
            is_whole = bool(scipy.io.loadmat(path))
        case ".json":
            is_whole = json.loads(path.read_bytes()) is not None
        case ".csv":
            text = path.read_text("utf-8-sig")
            is_whole = text.endswith("\n") and len({len(row) for row in csv.reader(text.splitlines())}) == 1
        case _:
            is_whole = path.stat().st_size > 0 or path.name.endswith("lock")
    if not is_whole:
        raise ValueError("it is cut short or damaged")
