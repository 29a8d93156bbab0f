"""Making the next item while the last one is used."""

from collections.abc import Generator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from typing import TypeVar

_Item = TypeVar("_Item")


def ahead(items: Generator[_Item, None, None], thread_name: str) -> Generator[_Item, None, None]:
    """The same items and errors, made one step early on another thread. No item is None."""
    with closing(items), ThreadPoolExecutor(1, thread_name) as thread:
        coming = thread.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = thread.submit(next, items, None)
            yield item
            del item
