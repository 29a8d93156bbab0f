"""Reading and writing a GenApi node map, in which any feature may be absent or locked."""

from collections.abc import Iterator
from typing import Any

from genicam import genapi, gentl

from polarlab.drivers.camera import FeatureValue, Range

FAULTS = (genapi.GenericException, gentl.GenericException)


def cause_of(error: BaseException) -> str:
    """A library's message on one line, without the place in its source."""
    return " ".join(str(error).split(" : ")[0].split()).rstrip(".") or type(error).__name__


class Nodes:
    def __init__(self, node_map: Any) -> None:
        self._map = node_map

    def find(self, name: str) -> Any:
        return self._map.get_node(name) if name.isascii() and self._map.has_node(name) else None

    def readable(self, name: str) -> bool:
        node = self.find(name)
        return node is not None and bool(genapi.is_readable(node))

    def writable(self, name: str) -> bool:
        node = self.find(name)
        return node is not None and bool(genapi.is_writable(node))

    def first_readable(self, *names: str) -> str:
        """Vendors and generations name one feature differently. Empty if the camera has none of them."""
        return next((name for name in names if self.readable(name)), "")

    def read(self, name: str) -> Any:
        return self.find(name).value if self.readable(name) else None

    def read_afresh(self, name: str) -> Any:
        """Ask the camera itself, past GenApi's cache."""
        return self._map.get_node(name).get_value(False, True)

    def choices(self, name: str) -> tuple[str, ...]:
        node = self.find(name)
        return tuple(node.symbolics) if isinstance(node, genapi.IEnumeration) and self.readable(name) else ()

    def range(self, name: str) -> Range:
        node = self.find(name)
        step = node.inc if isinstance(node, genapi.IInteger) or node.has_inc() else 0
        return Range(node.min, min(Range(node.min, node.max, step).nearest(node.max), node.max), step)

    def write(self, name: str, value: FeatureValue) -> None:
        """Set a feature if it is there, unlocked, and offers the value. Callers read back what matters."""
        node = self.find(name)
        if not self.writable(name) or self.read(name) == value:
            return
        if isinstance(node, genapi.IEnumeration):
            if value in node.symbolics:
                node.value = value
        elif isinstance(node, genapi.IBoolean):
            if isinstance(value, bool):
                node.value = value
        elif isinstance(node, genapi.IInteger | genapi.IFloat) and not isinstance(value, str):
            nearest = min(self.range(name).nearest(value), node.max)
            node.value = round(nearest) if isinstance(node, genapi.IInteger) else float(nearest)

    def execute(self, name: str) -> None:
        self.find(name).execute()

    def each(self, selector: str) -> Iterator[str]:
        """Select every entry in turn, or yield one empty name where there is nothing to select."""
        if not self.writable(selector):
            yield ""
            return
        before = self.read(selector)
        for entry in self.choices(selector):
            self.write(selector, entry)
            yield entry
        self.write(selector, before)

    def answers(self) -> bool:
        try:
            self.read_afresh("Width")
        except FAULTS:
            return False
        return True
