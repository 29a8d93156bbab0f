"""GenTL producers: where they are installed, and the one handle that a process may hold on each."""

import ctypes
import logging
import os
import signal
import sys
import threading
import weakref
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from genicam import gentl
from harvesters.core import DeviceInfo, Harvester, Interface, ParameterKey, ParameterSet, Producer, System

from polarlab.drivers.genicam.nodes import FAULTS
from polarlab.drivers.genicam.quirks import mend_harvesters

_SEARCH_MS = 500
_VENDOR_FILES = (
    "Lucid Vision Labs/Arena SDK/x64Release/GenTL_LUCID_v???.cti",
    "Teledyne/Spinnaker/cti64/vs*/Spinnaker_GenTL_v???.cti",
    "FLIR Systems/Spinnaker/cti64/vs*/*_GenTL_v???.cti",
    "spinnaker/lib/*-gentl/*.cti",
    "[aA]rena*/lib64/*.cti",
    "[aA]rena*/ArenaSDK*/lib64/*.cti",
)

# harvesters logs every damaged frame, and a traceback for faults that are reported here in plain words.
_LOG = logging.getLogger("polarlab.harvesters")
_LOG.setLevel(logging.ERROR)
_LOG.addHandler(logging.NullHandler())

_LOCK = threading.RLock()
_LOADED: dict[Path, "_Loaded"] = {}


def producer_files(chosen: Sequence[Path] = ()) -> list[Path]:
    """The chosen files and folders first, then those of `GENICAM_GENTL64_PATH`, then the makers' own."""
    listed = (entry.strip().strip('"') for entry in os.environ.get("GENICAM_GENTL64_PATH", "").split(os.pathsep))
    places = [Path(path).expanduser() for path in chosen]
    places += [Path(entry) for entry in listed if entry and os.access(entry, os.R_OK)]
    if not os.environ.get("POLARLAB_SIMULATOR_PRODUCERS_ONLY"):
        programs = Path(os.environ.get("PROGRAMFILES", "/opt"))
        places += [file for pattern in _VENDOR_FILES for file in sorted(programs.glob(pattern))]
    files = [file for place in places for file in (_producers_in(place) if place.is_dir() else [place])]
    return list(dict.fromkeys(file.resolve() for file in files))


def _producers_in(folder: Path) -> list[Path]:
    files = sorted(folder.glob("*.[cC][tT][iI]"))
    # Windows SDKs put a debug build, GenTL_LUCIDd_v140.cti, beside the real one.
    names = {file.name for file in files}
    return [file for file in files if "d_v" not in file.name or file.name.replace("d_v", "_v") not in names]


def list_devices(file: Path) -> tuple[list[Any], list[Exception]]:
    """What a producer sees now, and the faults of those of its interfaces that could not be searched."""
    with _LOCK:
        if file not in _LOADED:
            _LOADED[file] = _Loaded(file)
        return _LOADED[file].search()


def vendor_of(file: Path) -> str:
    """Of a producer that has been searched. Empty if it does not say."""
    with _LOCK, suppress(*FAULTS, UnicodeError):
        return _LOADED[file].vendor
    return ""


class Connection:
    """One open device."""

    def __init__(self, device: Any) -> None:
        with _LOCK:
            self._harvester = Harvester(logger=_LOG)
            self._harvester.device_info_list.append(device)
            interrupt = signal.getsignal(signal.SIGINT)
            try:
                config = ParameterSet({ParameterKey.ENABLE_AUTO_CHUNK_DATA_UPDATE: False})
                self.acquirer = self._harvester.create(device, config=config)
            finally:
                # harvesters takes Ctrl+C for itself.
                if interrupt is not None and threading.current_thread() is threading.main_thread():
                    signal.signal(signal.SIGINT, interrupt)
            self._device = self.acquirer.device

    def close(self) -> None:
        with _LOCK:
            try:
                self._harvester.reset()
            except FAULTS:
                # harvesters gives up at a lost camera's first fault, and would keep it from being opened again.
                self.acquirer._is_valid = False
                for module in (*self.acquirer.data_streams, self._device):
                    with suppress(*FAULTS):
                        module.close()


def _preloaded(file: Path) -> str:
    """The name under which Windows finds a producer.

    genicam calls LoadLibraryA, which reads no non-Latin path and looks for the producer's own DLLs on PATH, not
    beside it. ctypes does the opposite, and Windows hands out a library that is already loaded by its bare name.
    """
    with suppress(OSError):
        ctypes.CDLL(str(file))
        if not str(file).isascii():
            return file.name
    return str(file)


class _Loaded:
    """Stays open until exit. `Harvester.update` would close every camera, and hides why a producer failed."""

    def __init__(self, file: Path) -> None:
        mend_harvesters()
        self._interfaces: dict[str, Any] = {}
        self._producer = gentl.GenTLProducer.create_producer()
        self._producer.open(_preloaded(file) if sys.platform == "win32" else str(file))
        try:
            system = self._producer.create_system()
            system.open()
            self._system = System(module=system, parent=Producer(module=self._producer))
        except Exception:
            self._producer.close()
            raise
        # Finalizers run newest first, so cameras close before their producer.
        weakref.finalize(_LOG, self._close)

    @property
    def vendor(self) -> str:
        return str(self._system.vendor)

    def search(self) -> tuple[list[Any], list[Exception]]:
        devices: list[Any] = []
        faults: list[Exception] = []
        self._system.update_interface_info_list(_SEARCH_MS)
        for listed in self._system.interface_info_list:
            try:
                if listed.id_ not in self._interfaces or not self._interfaces[listed.id_].is_open():
                    opened = listed.create_interface()
                    opened.open()
                    self._interfaces[listed.id_] = Interface(module=opened, parent=self._system)
                interface = self._interfaces[listed.id_]
                interface.update_device_info_list(_SEARCH_MS)
                devices += [DeviceInfo(module=device, parent=interface) for device in interface.device_info_list]
            except FAULTS as error:
                faults.append(error)
        return devices, faults

    def _close(self) -> None:
        for module in (*self._interfaces.values(), self._system, self._producer):
            with suppress(*FAULTS):
                module.close()
