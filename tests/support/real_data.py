"""Real frames and scenes, which are not part of the project. Tests that need them skip where they are absent."""

import os
from pathlib import Path

import pytest

DATA = Path(os.environ.get("POLARLAB_TEST_DATA", Path(__file__).resolve().parents[3] / "shared" / "data"))

needs_real_data = pytest.mark.skipif(not DATA.is_dir(), reason="no real data: set POLARLAB_TEST_DATA")
