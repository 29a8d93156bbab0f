"""A USB cable that can be pulled."""

from collections.abc import Callable

from polarlab.drivers.errors import DeviceLostError


class Cable:
    def __init__(self) -> None:
        self._plugged_in = True
        self._pulls = 0

    def pull(self) -> None:
        self._plugged_in = False
        self._pulls += 1

    def plug_in(self) -> None:
        self._plugged_in = True

    def connect(self, device: str) -> Callable[[], None]:
        """Return a check that fails from the next pull on, as a real device's handle does even after a replug."""
        pulls = self._pulls

        def require_connected() -> None:
            if not self._plugged_in or self._pulls != pulls:
                raise DeviceLostError(f"{device} does not answer. Check its cable, and connect it again.")

        require_connected()
        return require_connected
