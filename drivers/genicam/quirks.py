"""Where harvesters gives up on a camera that works: text that is not UTF-8, and untidy addresses of XML files."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from harvesters.core import DeviceInfo, Module

from polarlab.drivers.genicam.nodes import FAULTS

_UNREADABLE = (*FAULTS, UnicodeError)
_LOCAL = re.compile(r"\s*local:/*([^;\0]+?)\s*;\s*(?:0x)?([\da-f]+)\s*;\s*(?:0x)?([\da-f]+)", re.IGNORECASE)
# GigE Vision keeps two addresses of the camera's XML file in these registers.
_GIGE_URL_REGISTERS, _GIGE_URL_BYTES = (0x200, 0x400), 512
_retrieve = Module._retrieve_file_path


def mend_harvesters() -> None:
    """It reads these deep in its constructors, and has no hook for them. Its version is pinned."""
    DeviceInfo._build_dict = _read_facts
    Module._retrieve_file_path = staticmethod(_retrieve_tidily)


def _read_facts(device: Any) -> None:
    """A fact that cannot be read is None, and does not hide the device."""
    for key in device.search_keys:
        device.property_dict[key] = None
        with suppress(*_UNREADABLE):
            device.property_dict[key] = getattr(device.module, key, None)


def _retrieve_tidily(*, port: Any = None, file_path_to_load: str | None = None, **others: Any) -> Any:
    """Without a usable address, a module has no features. Only the camera's own are needed."""
    if file_path_to_load:
        return _retrieve(port=port, file_path_to_load=file_path_to_load, **others)
    for url in _urls(port):
        if local := _LOCAL.match(url):
            return _retrieve(port=port, **others | {"url": f"local:{';'.join(local.groups())}"})
        if url.lower().startswith("file:"):
            return _retrieve(port=port, **others | {"url": url})
    return False, None


def _urls(port: Any) -> Iterator[str]:
    with suppress(*_UNREADABLE):
        for listed in port.url_info_list:
            with suppress(*_UNREADABLE):
                yield listed.url
    for register in _GIGE_URL_REGISTERS:
        with suppress(*_UNREADABLE):
            if port.tl_type == "GEV":
                yield bytes(port.read(register, _GIGE_URL_BYTES)[1]).partition(b"\0")[0].decode("latin-1")
