import importlib
from pathlib import Path

import pytest


@pytest.fixture
def script(monkeypatch):
    """Imports one of the installer's scripts by name."""
    monkeypatch.syspath_prepend(Path(__file__).resolve().parents[2] / "installer")
    return importlib.import_module
