"""What exists of one kind, such as methods or formats: Polarlab's own records, and those that other packages add."""

import logging
import pkgutil
from collections.abc import Callable, ItemsView, Iterator, Mapping, Sequence, ValuesView
from dataclasses import dataclass
from importlib import import_module
from importlib.metadata import EntryPoint, entry_points
from threading import RLock
from typing import Any, Generic, TypeVar

from polarlab.processing.core.errors import InputError

_log = logging.getLogger(__name__)
_registries: list["Registry[Any]"] = []


@dataclass(frozen=True, kw_only=True)
class Entry:
    """What every record has."""

    name: str
    """As commands and stored files give it."""
    title: str
    """As the window shows it."""
    rank: float = 1000
    """Lists show lower ranks first."""


_Record = TypeVar("_Record", bound=Entry)


class Registry(Mapping[str, _Record], Generic[_Record]):
    """Every record at the top level of a module in `package`, and every one that an entry point in `group` names.

    They are loaded when first asked for. An entry point that fails is logged and listed in `faults`, and left out.
    """

    def __init__(self, kind: type[_Record], noun: str, package: str, group: str) -> None:
        self._kind, self._noun, self._package, self._group = kind, noun, package, group
        self._lock = RLock()
        self._records: dict[str, _Record] | None = None
        self._faults: list[str] = []
        _registries.append(self)

    def __getitem__(self, name: str) -> _Record:
        return self._loaded()[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._loaded())

    def __len__(self) -> int:
        return len(self._loaded())

    # Opening a file asks for these many times, and those of `Mapping` would take the lock for each record.
    def values(self) -> ValuesView[_Record]:
        return self._loaded().values()

    def items(self) -> ItemsView[str, _Record]:
        return self._loaded().items()

    @property
    def faults(self) -> tuple[str, ...]:
        self._loaded()
        return tuple(self._faults)

    def where(self, test: Callable[[_Record], bool]) -> Sequence[str]:
        """The names of the records that pass. It loads nothing until it is read."""
        return _Names(lambda: tuple(name for name, record in self.items() if test(record)))

    def require(self, name: str) -> _Record:
        if name not in self:
            raise InputError(f"Unknown {self._noun} {name!r}. Choose one of {', '.join(self)}.")
        return self[name]

    def _loaded(self) -> dict[str, _Record]:
        with self._lock:
            if self._records is None:
                # A package that adds a record may read ours while it loads.
                self._records = _ranked({record.name: record for record in self._own()})
                for point in entry_points(group=self._group):
                    self._records = _ranked(self._records | self._added_by(point))
            return self._records

    def _own(self) -> Iterator[_Record]:
        for module in pkgutil.iter_modules(import_module(self._package).__path__, f"{self._package}."):
            yield from (each for each in vars(import_module(module.name)).values() if isinstance(each, self._kind))

    def _added_by(self, point: EntryPoint) -> dict[str, _Record]:
        try:
            record = point.load()
            if not isinstance(record, self._kind):
                raise TypeError(f"it is not a {self._kind.__name__}")
            if record.name in self:
                raise ValueError(f"the name {record.name!r} is taken")
        except (Exception, SystemExit) as error:  # Another package's code may fail in any way.
            package = point.dist.name if point.dist else point.module
            fault = f"The {self._noun} {point.name!r} did not load: {error}. Update or uninstall {package}."
            self._faults.append(fault)
            _log.warning("%s", fault)
            return {}
        return {record.name: record}


class _Names(Sequence[str]):
    def __init__(self, listed: Callable[[], tuple[str, ...]]) -> None:
        self._listed = listed

    def __getitem__(self, index: Any) -> Any:
        return self._listed()[index]

    def __iter__(self) -> Iterator[str]:
        return iter(self._listed())

    def __len__(self) -> int:
        return len(self._listed())

    def __repr__(self) -> str:
        return repr(self._listed())


def all_faults() -> list[str]:
    """Those of every registry whose module has been imported."""
    return [fault for registry in _registries for fault in registry.faults]


def _ranked(records: dict[str, _Record]) -> dict[str, _Record]:
    return dict(sorted(records.items(), key=lambda item: (item[1].rank, item[0])))
