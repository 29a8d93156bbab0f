"""The thread that reads stored items for the views, one at a time."""

import logging
import math
import threading
import time
from collections import deque
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

from polarlab.app.workflows.live.open_source import OpenSource
from polarlab.app.workflows.live.playlist import PlayedItem, Playlist
from polarlab.app.workflows.live.state import Playback
from polarlab.processing.core.errors import InputError
from polarlab.processing.core.frames import RawFrame
from polarlab.processing.files.opened import Item
from polarlab.processing.files.recording.reader import Recording, is_recording
from polarlab.processing.steady import can_steady

SLIDESHOW_HZ = 5.0
"""The pace of items without times, and the least pace of a recording."""

_PAINT_PATIENCE_S = 0.5
_KEPT_STEADIED = 3
_log = logging.getLogger(__name__)


class Player(threading.Thread):
    """A recording passes over frames to keep its pace. Files and pages are all shown, however long that takes."""

    def __init__(self, source: OpenSource, playlist: Playlist, playing: bool) -> None:
        """It ends when the source is closed, and then closes the playlist."""
        super().__init__(name="live: playback", daemon=True)
        self._source, self._store, self._playlist = source, source.store, playlist
        self._due_s = math.inf
        self._steadied: deque[tuple[PlayedItem, RawFrame]] = deque(maxlen=_KEPT_STEADIED)
        """A pause goes back to the frame on screen, which cannot be steadied again."""
        playback = Playback(len(playlist), SLIDESHOW_HZ, playing and len(playlist) > 1)
        source.set_playback(replace(playback, paths=playlist.paths, counts=playlist.counts))

    def change(self, **changes: Any) -> None:
        with self._store.changing():
            if (before := self._source.state.playback) is None:
                return
            playback = replace(before, **changes)
            if not 0 < playback.speed < math.inf:
                raise InputError(f"The speed cannot be {playback.speed:g}. Give a positive number.")
            last = playback.count - 1
            rewinds = playback.playing and not before.playing and playback.position >= last
            position = 0 if rewinds else min(max(playback.position, 0), last)
            pauses = before.playing and not playback.playing
            if position not in (before.position, before.position + 1) and not pauses:
                self._source.steady.let_go()
                self._steadied.clear()
            self._due_s = time.perf_counter() + 1 / (playback.rate_hz * playback.speed)
            self._source.set_playback(replace(playback, position=position, playing=playback.playing and last > 0))

    def run(self) -> None:
        with closing(self._playlist) as playlist:
            if len(playlist.paths) == 1 and is_recording(playlist.paths[0]):
                self._describe_recording(playlist.paths[0])
            position, self._due_s = -1, math.inf
            while (wanted := self._await_position(position)) is not None:
                self._show(position := wanted)

    def _show(self, position: int) -> None:
        source = self._source
        try:
            shown, item = self._read(position)
        except Exception as error:
            if not source.closed.is_set():
                self._store.report_fault(error, "Playback")
            return
        with self._store.changing():
            inputs, playback = source.inputs, source.state.playback
            if inputs.held and inputs.shown and playback and inputs.shown.position == playback.position:
                return  # A pause came during the read, or went back to the frame on screen.
            source.change_inputs(frame=item, shown=shown, serial=inputs.serial + 1)
        # Frames that came faster than they are painted would only cancel each other.
        with self._store.changed:
            self._store.changed.wait_for(
                lambda: source.state.shown is shown or source.closed.is_set(), _PAINT_PATIENCE_S
            )

    def _read(self, position: int) -> tuple[PlayedItem, Item]:
        """With the item to show, which may be steadied."""
        source = self._source
        with self._store.changed:
            if self._steadied and position <= self._steadied[-1][0].position:
                source.steady.let_go()
                kept = [each for each in self._steadied if each[0].position == position and source.inputs.held]
                self._steadied.clear()
                if kept:
                    return kept[0]
            steadier, is_wanted = source.steady.steadier, source.inputs.view.steady and len(self._playlist) > 1
        shown = self._playlist.read(position)
        if not (is_wanted and isinstance(shown.item, RawFrame) and can_steady(shown.item)):
            steadier.reset()
            return shown, shown.item
        frame = steadier.push(shown.item)
        with self._store.changed:
            self._steadied.append((shown, frame))
        return shown, frame

    def _await_position(self, position: int) -> int | None:
        """None once something else is open."""
        with self._store.changed:
            while not self._source.closed.is_set() and (playback := self._source.state.playback):
                if playback.position != position:
                    return playback.position
                period_s, now_s = 1 / (playback.rate_hz * playback.speed), time.perf_counter()
                self._due_s = min(self._due_s, now_s + period_s)
                if not playback.playing or now_s < self._due_s:
                    self._store.changed.wait(self._due_s - now_s if playback.playing else None)
                    continue
                steps = 1 + math.floor((now_s - self._due_s) / period_s)
                self._due_s += steps * period_s
                last = playback.count - 1
                if position < last:
                    playback = replace(playback, position=min(position + (steps if playback.keeps_pace else 1), last))
                else:
                    playback = replace(playback, position=0) if playback.loop else replace(playback, playing=False)
                self._source.set_playback(playback)
        return None

    def _describe_recording(self, path: Path) -> None:
        facts: dict[str, Any] = {}
        try:
            with Recording(path) as recording:
                facts["gaps"] = tuple(recording.gaps())
                facts["trigger_position"] = recording.ending.trigger_index if recording.ending else None
                first_s, last_s = recording.metadata(0).time_s, recording.metadata(-1).time_s
                if first_s is not None and last_s is not None and last_s > first_s:
                    periods = len(recording) - 1 + sum(gap.missing or 0 for gap in facts["gaps"])
                    rate_hz = periods / (last_s - first_s)
                    facts |= {"start_s": first_s, "rate_hz": max(rate_hz, SLIDESHOW_HZ), "keeps_pace": True}
        except (InputError, IndexError) as error:
            _log.info("The recording plays without its times: %s", error)
        with self._store.changing():
            if playback := self._source.state.playback:
                self._source.set_playback(replace(playback, **facts))
