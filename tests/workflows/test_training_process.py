import multiprocessing.connection

import pytest

from polarlab.app.workflows.training_process import run_in_process
from polarlab.processing.errors import PolarlabError


def test_a_process_that_dies_without_closing_its_pipe_is_noticed(monkeypatch):
    context, kept = multiprocessing.get_context("spawn"), []

    def pipe():
        """As on Windows, where the child's end stays open here until the child takes it."""
        ends = [*multiprocessing.connection.Pipe(), *multiprocessing.connection.Pipe()]
        kept.extend(ends)
        return ends[0], ends[2]

    monkeypatch.setattr(context, "Pipe", pipe)
    with pytest.raises(PolarlabError, match="stopped unexpectedly"):
        run_in_process(isinstance, print, None, less_memory="less")
    for end in kept:
        end.close()
