import threading

import pytest

from polarlab.app.workflows.live import solved
from polarlab.app.workflows.live.session import LiveSession
from support.live import PATIENCE_S, WatchedDemosaic


@pytest.fixture
def session():
    session = LiveSession()
    yield session
    assert session.close(PATIENCE_S)
    assert not [thread for thread in threading.enumerate() if thread.name.startswith("live")]


@pytest.fixture
def watched(monkeypatch):
    monkeypatch.setattr(solved, "demosaic", watched := WatchedDemosaic())
    return watched
