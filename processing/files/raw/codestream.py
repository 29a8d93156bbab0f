"""Whether a JPEG 2000 codestream keeps every sample.

No flag says so: an encoder meets a size by leaving out the last coding passes of its blocks, even after the reversible
transform. So the packets' headers are read, and the passes counted.
"""

import struct
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import product

from polarlab.processing.core.errors import InputError
from polarlab.processing.storage.decoding import DAMAGED, LOSSY, require_within_limit

_SIZE, _CODING, _QUANTIZATION, _TILE, _DATA, _END = 0xFF51, 0xFF52, 0xFF5C, 0xFF90, 0xFF93, b"\xff\xd9"
_OWN_QUANTIZATION = 0xFF5D
"""Of one component, whose number is added to the marker as a third byte."""
_REMARKS = (0xFF55, 0xFF57, 0xFF58, 0xFF63, 0xFF64)
"""Markers that change nothing in how packets are read."""
_PACKET_START, _HEADER_END = b"\xff\x91", b"\xff\x92"
_PROGRESSIONS = ("LRCP", "RLCP", "RPCL", "PCRL", "CPRL")
"""The order of layers, resolutions, components and positions."""
_BYPASS, _EACH_PASS_ENDS, _HIGH_THROUGHPUT = 1, 4, 64
_MAX_BLOCKS = 2**20
_MAX_BIT_PLANES = 40
_UNCHECKED = "Its kind of JPEG 2000 cannot be shown to be lossless. Save the raw frame as PNG or lossless TIFF."

_Span = tuple[int, int]


class Codestream:
    def __init__(self, content: bytes) -> None:
        self._content = content
        self._markers, self._first_tile = self._read_markers(2, _TILE)
        right, bottom, left, top, *self._tiling, self._colours = struct.unpack_from(">2x8IH", self._markers[_SIZE])
        self._spans = ((left, right), (top, bottom))
        self.size = (right - left, bottom - top)
        require_within_limit(*self.size)
        component = self._markers[_SIZE][36:39]
        if self._colours > 4 or self._markers[_SIZE][36:] != (component[:1] + b"\1\1") * self._colours:
            raise InputError("Its channels differ in size or depth, or are over four. Save the raw frame as greyscale.")
        self.bits = (component[0] & 0x7F) + 1

    def require_lossless(self) -> None:
        self._blocks_left = _MAX_BLOCKS
        tiles = self._tiles()
        across, down = (
            _cells((low - origin, high - origin), side)
            for (low, high), side, origin in zip(self._spans, self._tiling[:2], self._tiling[2:], strict=True)
        )
        if len(tiles) != len(across) * len(down):
            raise InputError(DAMAGED)
        for number, (row, column) in enumerate(product(down, across)):
            spans = [
                (max(low, origin + index * side), min(high, origin + (index + 1) * side))
                for (low, high), side, origin, index in zip(
                    self._spans, self._tiling[:2], self._tiling[2:], (column, row), strict=True
                )
            ]
            self._check_tile(*tiles[number], spans)

    def _read_markers(self, start: int, last: int) -> tuple[dict[int, bytes], int]:
        markers = {}
        while (marker := struct.unpack_from(">H", self._content, start)[0]) != last:
            (length,) = struct.unpack_from(">H", self._content, start + 2)
            content = self._content[start + 4 : start + 2 + length]
            if marker == _OWN_QUANTIZATION:
                marker, content = marker << 8 | content[0], content[1:]
            elif marker not in (_SIZE, _CODING, _QUANTIZATION, *_REMARKS):
                raise InputError(_UNCHECKED if 0xFF50 <= marker <= 0xFF79 else DAMAGED)
            if marker in markers and marker not in _REMARKS:
                raise InputError(DAMAGED)
            markers[marker] = content
            start += 2 + length
        return markers, start

    def _tiles(self) -> dict[int, tuple[dict[int, bytes], bytearray]]:
        """Each one's markers and packets, which may come in several parts."""
        tiles: dict[int, tuple[dict[int, bytes], bytearray]] = {}
        start = self._first_tile
        while not self._content.startswith(_END, start):
            marker, number, length = struct.unpack_from(">H2xHI", self._content, start)
            own, data = self._read_markers(start + 12, _DATA)
            end = start + length if length else self._content.rindex(_END)
            if marker != _TILE or end < data + 2:
                raise InputError(DAMAGED)
            markers, packets = tiles.setdefault(number, (dict(self._markers), bytearray()))
            markers.update(own)
            packets += self._content[data + 2 : end]
            start = end
        return tiles

    def _check_tile(self, markers: dict[int, bytes], data: bytearray, spans: list[_Span]) -> None:
        coding = markers[_CODING]
        quantizations = [
            markers.get(_OWN_QUANTIZATION << 8 | each, markers[_QUANTIZATION]) for each in range(self._colours)
        ]
        progression, layers, style, is_reversible = struct.unpack_from(">xBH4xBB", coding)
        if not is_reversible or any(each[0] & 0x1F for each in quantizations):
            raise InputError(LOSSY)
        if style & _HIGH_THROUGHPUT:
            raise InputError(_UNCHECKED)
        precincts = list(self._precincts(coding, quantizations, spans))
        if len(precincts) * layers > len(data):  # A packet takes a byte at least.
            raise InputError(LOSSY)
        self._spend((layers - 1) * sum(len(band.places) for _, bands in precincts for band in bands) // 16)
        packets = sorted(
            ([(place | {"L": layer})[letter] for letter in _PROGRESSIONS[progression]], layer, index)
            for index, (place, _) in enumerate(precincts)
            for layer in range(layers)
        )
        reader = _PacketReader(data, style)
        for _, layer, index in packets:
            reader.skip_packet(precincts[index][1], layer)
        # Encoders leave out the very last pass where it has nothing to add. It could add no more than one code.
        if any(block.missing_passes > 1 for _, bands in precincts for band in bands for block in band.blocks.values()):
            raise InputError(LOSSY)

    def _precincts(
        self, coding: bytes, quantizations: list[bytes], spans: list[_Span]
    ) -> Iterator[tuple[dict[str, object], list["_Band"]]]:
        levels, block_powers = coding[5], (coding[6] + 2, coding[7] + 2)
        for resolution in range(levels + 1):
            sizes, shift = coding[10 + resolution] if coding[0] & 1 else 0xFF, levels - resolution
            powers, halved = (sizes & 15, sizes >> 4), min(resolution, 1)
            across, down = (
                _cells(_reduced(span, shift), 1 << power) for span, power in zip(spans, powers, strict=True)
            )
            self._spend(len(across) * len(down) * self._colours)
            for row, column, colour in product(down, across, range(self._colours)):
                bands, quantization = [], quantizations[colour]
                for number, highs in enumerate(
                    [(1, 0), (0, 1), (1, 1)] if resolution else [(0, 0)], 3 * resolution - 2
                ):
                    counts = []
                    for span, high, cell, power, block in zip(
                        spans, highs, (column, row), powers, block_powers, strict=True
                    ):
                        low, top = _reduced((span[0] - (high << shift), span[1] - (high << shift)), shift + halved)
                        inside = (max(low, cell << power - halved), min(top, cell + 1 << power - halved))
                        counts.append(len(_cells(inside, 1 << min(block, power - halved))))
                    self._spend(counts[0] * counts[1])
                    planes = (quantization[0] >> 5) + (quantization[1 + max(number, 0)] >> 3) - 1
                    bands.append(_Band(counts[0], counts[1], planes))
                corner = (max(spans[1][0], row << powers[1] + shift), max(spans[0][0], column << powers[0] + shift))
                yield {"R": resolution, "C": colour, "P": corner}, bands

    def _spend(self, blocks: int) -> None:
        self._blocks_left -= blocks
        if self._blocks_left < 0:
            raise InputError(f"It is coded in over {_MAX_BLOCKS} blocks. Save it with larger ones, or as PNG.")


def _reduced(span: _Span, shift: int) -> _Span:
    return -(-span[0] >> shift), -(-span[1] >> shift)


def _cells(span: _Span, side: int) -> range:
    """Those of a grid that a span touches."""
    return range(span[0] // side, -(-span[1] // side)) if span[1] > span[0] else range(0)


@dataclass
class _Block:
    missing_passes: int
    passes: int = 0
    length_bits: int = 3


class _TagTree:
    """A number for each block, sent as a quadtree of minima."""

    def __init__(self, width: int, height: int) -> None:
        self._depth = (max(width, height) - 1).bit_length()
        self._nodes: dict[tuple[int, int, int], tuple[int, bool]] = {}

    def below(self, limit: int, row: int, column: int, reader: "_PacketReader") -> int | None:
        least, is_known = 0, False
        for level in range(self._depth, -1, -1):
            key = (level, row >> level, column >> level)
            own, is_known = self._nodes.get(key, (0, False))
            least = max(least, own)
            while not is_known and least < limit:
                is_known = bool(reader.bits(1))
                least += not is_known
            self._nodes[key] = (least, is_known)
        return least if is_known else None


@dataclass
class _Band:
    width: int
    height: int
    planes: int
    blocks: dict[tuple[int, int], _Block] = field(default_factory=dict)
    """Those seen so far. One that is all zeros never comes."""

    def __post_init__(self) -> None:
        self.places = list(product(range(self.height), range(self.width))) if self.width and self.height else []
        self.first_layers, self.empty_planes = _TagTree(self.width, self.height), _TagTree(self.width, self.height)


class _PacketReader:
    def __init__(self, data: bytearray, style: int) -> None:
        self._data, self._style = data, style
        self._position = self._byte = self._bits_left = 0

    def bits(self, count: int) -> int:
        value = 0
        for _ in range(count):
            if not self._bits_left:  # After 0xFF, one bit is stuffing.
                self._bits_left, self._byte = 7 if self._byte == 0xFF else 8, self._data[self._position]
                self._position += 1
            self._bits_left -= 1
            value = value << 1 | self._byte >> self._bits_left & 1
        return value

    def skip_packet(self, bands: list[_Band], layer: int) -> None:
        self._position += 6 * self._data.startswith(_PACKET_START, self._position)
        self._byte = self._bits_left = 0
        length = sum(self._length(band, place, layer) for band in bands for place in band.places) if self.bits(1) else 0
        self._position += self._byte == 0xFF
        self._position += 2 * self._data.startswith(_HEADER_END, self._position) + length
        if self._position > len(self._data):
            raise InputError(DAMAGED)

    def _length(self, band: _Band, place: tuple[int, int], layer: int) -> int:
        """Of what the packet holds for one block."""
        if (block := band.blocks.get(place)) is None:
            if band.first_layers.below(layer + 1, *place, self) is None:
                return 0
            if (empty := band.empty_planes.below(_MAX_BIT_PLANES, *place, self)) is None:
                raise InputError(DAMAGED)
            # The top bit plane takes one pass, and each other three.
            block = band.blocks[place] = _Block(3 * (band.planes - empty) - 2)
        elif not self.bits(1):
            return 0
        count = self._pass_count()
        while self.bits(1):
            block.length_bits += 1
        if count > block.missing_passes or block.length_bits > 32:
            raise InputError(DAMAGED)
        length, run = 0, 0
        for index in range(block.passes, last := block.passes + count):
            run += 1
            ends_raw_run = self._style & _BYPASS and index >= 9 and index % 3 != 1
            if index == last - 1 or self._style & _EACH_PASS_ENDS or ends_raw_run:
                length, run = length + self.bits(block.length_bits + run.bit_length() - 1), 0
        block.passes, block.missing_passes = last, block.missing_passes - count
        return length

    def _pass_count(self) -> int:
        """Each field that is all ones leads on to a longer one."""
        count = 1
        for width in (1, 1, 2, 5, 7):
            count += (value := self.bits(width))
            if value != 2**width - 1:
                break
        return count
