import errno
import io
import os
import signal
import sys
from pathlib import Path

import pytest

from polarlab.app.cli.main import main
from polarlab.app.cli.terminal import (
    cancel_on_interrupt,
    drop_closed_output,
    expand_wildcards,
    print_result,
    tolerate_narrow_encodings,
)


def test_wildcards_are_expanded_and_brackets_are_not(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("A", "expanded")
    for name in ("shot1.tif", "shot[1].tif", "notes.txt"):
        Path(name).touch()
    assert expand_wildcards(["*.tif", "shot[1].*"]) == ["shot1.tif", "shot[1].tif", "shot[1].tif"]
    literal = ["shot[1].tif", "$A.tif", "--size", "8*6", "*.raw"]
    assert expand_wildcards(literal) == literal


@pytest.mark.parametrize("name", [name for name in ("SIGINT", "SIGTERM", "SIGBREAK") if hasattr(signal, name)])
def test_a_signal_cancels_and_a_second_interrupts(name):
    number = getattr(signal, name)
    before = signal.getsignal(number)
    with cancel_on_interrupt() as cancel:
        signal.raise_signal(number)
        assert cancel.is_set()
        with pytest.raises(KeyboardInterrupt):
            signal.raise_signal(number)
    assert signal.getsignal(number) is before


def test_a_pipe_in_a_legacy_code_page_gets_whole_names(monkeypatch):
    pipe = io.BytesIO()
    monkeypatch.delenv("PYTHONIOENCODING", raising=False)
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(pipe, "cp1252"))
    monkeypatch.setattr(sys, "stderr", None)
    tolerate_narrow_encodings()
    print_result("偏光.npz")
    assert pipe.getvalue().decode().strip() == "偏光.npz"


class WindowsPipe(io.FileIO):
    def write(self, data):
        try:
            return super().write(data)
        except BrokenPipeError:
            raise OSError(errno.EINVAL, "Invalid argument") from None


@pytest.mark.parametrize("command", ["--version", "convert --help"])
def test_a_closed_pipe_on_windows_is_no_crash(command, monkeypatch, capsys):
    reading, writing = os.pipe()
    os.close(reading)
    with (
        io.TextIOWrapper(io.BufferedWriter(WindowsPipe(writing, "w")), "utf-8") as pipe,
        monkeypatch.context() as patch,
    ):
        patch.setattr(sys, "stdout", pipe)
        assert main(command.split()) == 1
    assert not capsys.readouterr().err


def test_the_same_error_from_elsewhere_is_still_a_fault():
    assert not drop_closed_output(OSError(errno.EINVAL, "Invalid argument"))
