"""What a pip install says on a system that lacks a library."""

import ctypes
import sys
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

from polarlab.app.gui.shell.x11 import require_x11_libraries
from polarlab.app.workflows.runtime.faults import operator_message
from polarlab.processing import PolarlabError


def lack(monkeypatch, platform, message):
    def load(_):
        raise OSError(message)

    monkeypatch.setattr(sys, "platform", platform)
    monkeypatch.setattr(ctypes, "CDLL", load)


def test_pip_is_kept_from_versions_that_cannot_work():
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text("utf-8"))["project"]
    ranges = {each.name: each.specifier for each in map(Requirement, project["dependencies"])}
    assert list(ranges["opencv-python-headless"].filter(["4.10.0.82", "4.10.0.84"])) == ["4.10.0.84"]
    assert list(SpecifierSet(project["requires-python"]).filter(["3.14.9", "3.15.0"])) == ["3.14.9"]


@pytest.mark.parametrize(
    "error",
    [
        ImportError("DLL load failed while importing _gentl: The specified module could not be found."),
        OSError("Could not find/load shared object file 'llvmlite.dll'"),
    ],
)
def test_windows_is_told_of_its_cpp_library_only_if_it_lacks_it(monkeypatch, error):
    lack(monkeypatch, "win32", "Could not find module")
    assert "Visual C++ Redistributable" in operator_message(error)
    assert "Visual C++ Redistributable" in operator_message(error, "The preview")
    assert "Visual C++" not in operator_message(ImportError("No module named 'torch'"), "Training")
    monkeypatch.setattr(ctypes, "CDLL", lambda _: None)
    assert "Visual C++" not in operator_message(error, "The preview")


def test_a_missing_x11_library_is_named_with_its_package(script, monkeypatch):
    monkeypatch.setenv("QT_QPA_PLATFORM", "xcb")
    for library, package in script("system_packages").QT_LIBRARIES.items():
        if package.startswith("libx"):
            lack(monkeypatch, "linux", f"{library}: cannot open shared object file: No such file or directory")
            with pytest.raises(PolarlabError, match=f"{library}.* install {package}`"):
                require_x11_libraries()


@pytest.mark.parametrize(("name", "value"), [("QT_QPA_PLATFORM", "offscreen"), ("WAYLAND_DISPLAY", "wayland-0")])
def test_only_x11_needs_its_libraries(monkeypatch, name, value):
    for each in ("QT_QPA_PLATFORM", "WAYLAND_DISPLAY", "XDG_SESSION_TYPE"):
        monkeypatch.delenv(each, raising=False)
    lack(monkeypatch, "linux", "libxcb-cursor.so.0: cannot open shared object file")
    with pytest.raises(PolarlabError, match="libxcb-cursor0"):
        require_x11_libraries()
    monkeypatch.setenv(name, value)
    require_x11_libraries()
