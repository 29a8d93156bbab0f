import os

import pytest

from polarlab.processing.gpu import GpuError
from polarlab.processing.gpu.adapter import find_gpu


@pytest.fixture
def gpu():
    try:
        return find_gpu()
    except GpuError as error:
        if os.environ.get("POLARLAB_TESTS_NEED_GPU"):
            raise
        reason = f"{error} .ci/run installs a software Vulkan driver for these tests."
    pytest.skip(reason)
