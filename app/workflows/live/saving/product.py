"""One product on screen at its full size, as a plain picture or as numbers."""

from dataclasses import dataclass, replace
from pathlib import Path
from threading import Event

import numpy as np

from polarlab.app.workflows.live.saving.shown import Shown
from polarlab.processing.core.arrays import Array
from polarlab.processing.core.frames import RawFrame
from polarlab.processing.core.progress import Progress, raise_if_cancelled
from polarlab.processing.demosaic import METHODS
from polarlab.processing.figures.picture import PictureSettings
from polarlab.processing.figures.views import view_of
from polarlab.processing.files.formats.maps import MapRecord, write_map
from polarlab.processing.files.picture import plain_picture, write_plain_picture
from polarlab.processing.images.image import PolarImage
from polarlab.processing.images.items import binning_of
from polarlab.processing.images.provenance import Provenance
from polarlab.processing.products import ProductChoice
from polarlab.processing.products.maps import ProductMap
from polarlab.processing.render.numbers import product_map

_SOLVING_SHARE = 0.7


@dataclass(frozen=True, eq=False)
class ShownProduct:
    """It covers `shown.region`. Each `save_` replaces its file, and returns a few words on what it holds."""

    shown: Shown
    choice: ProductChoice
    minus: str | None = None
    """A method whose numbers are subtracted."""

    @property
    def title(self) -> str:
        return self.choice.title_on(self.shown.layout) + " difference" * bool(self.minus)

    @property
    def stem(self) -> str:
        view = view_of([self.choice]).replace("@", "-") if self.choice.record.is_listed else self.title
        return f"{self.shown.name}.{view}" + f".minus-{self.minus}" * bool(self.minus)

    def picture(self, progress: Progress, cancel: Event) -> Array:
        item, settings = self._with_settings(8, None, progress, cancel)
        return np.ascontiguousarray(plain_picture(item, settings, self.shown.experiment, self.choice)[0])

    def save_picture(self, path: Path, bits: int, marks: bool | None, progress: Progress, cancel: Event) -> str:
        shown, (item, settings) = self.shown, self._with_settings(bits, marks, progress, cancel)
        source = shown.source()
        raise_if_cancelled(cancel)
        write_plain_picture(
            path,
            item,
            source,
            settings,
            source_frame=shown.index,
            experiment=shown.experiment,
            choice=self.choice,
            overwrite=True,
        )
        return self._in_words(item)

    def save_numbers(self, path: Path, progress: Progress, cancel: Event) -> str:
        shown, share, subtracted = self.shown, _SOLVING_SHARE / (1 + bool(self.minus)), None
        item = self._solved(lambda done: progress(share * done), cancel)
        numbers = self._numbers(item)
        if self.minus:
            second = replace(self, shown=replace(shown, method=self.minus))
            other = second._solved(lambda done: progress(share * (1 + done)), cancel)
            numbers, subtracted = self._difference(numbers, self._numbers(other)), Provenance.of(other, None)
        record = MapRecord(
            product=self.choice.name,
            title=self.title,
            unit=numbers.unit,
            region=shown.region or shown.item.bounds,
            mark_bits={str(bit): words for bit, words in numbers.mark_words.items()},
            notes=numbers.notes,
            pixel_size_um=shown.pixel_size_um and shown.pixel_size_um * binning_of(item),
            inputs=dict(shown.experiment.inputs()) if shown.experiment and self.choice.record.needs_reference else None,
            provenance=Provenance.of(item, shown.source(), source_frame=shown.index),
            subtracted=subtracted,
        )

        def on_row(done: float) -> None:
            raise_if_cancelled(cancel)
            progress(_SOLVING_SHARE + (1 - _SOLVING_SHARE) * done)

        raise_if_cancelled(cancel)
        write_map(path, numbers, record, overwrite=True, on_row=on_row)
        marked = 1 - int(np.count_nonzero(numbers.valid)) / numbers.valid.size
        return self._in_words(item) + f" {100 * marked:.3g}% of its values are marked as not valid." * (marked > 0)

    @property
    def _is_solved(self) -> bool:
        """Otherwise it is read from the whole mosaic, and cropped afterwards."""
        product = self.choice.record
        return self.shown.layout.is_polarized and not (product.from_mosaic or product.needs_reference)

    def _solved(self, progress: Progress, cancel: Event) -> PolarImage | RawFrame:
        shown = self.shown
        if self._is_solved:
            return shown.image(progress, cancel, region=shown.region)
        return shown.item if self.choice.record.from_mosaic else shown.calibrated()

    def _with_settings(
        self, bits: int, marks: bool | None, progress: Progress, cancel: Event
    ) -> tuple[PolarImage | RawFrame, PictureSettings]:
        crop = None if self._is_solved else self.shown.region
        settings = PictureSettings(display=self.shown.display, bits=bits, marks=marks, crop=crop)
        return self._solved(progress, cancel), settings

    def _numbers(self, item: PolarImage | RawFrame) -> ProductMap:
        numbers = product_map(item, self.choice, self.shown.experiment)
        if self._is_solved or self.shown.region is None:
            return numbers
        part, known = self.shown.region.slices, numbers.uncertainty
        return replace(
            numbers,
            values=numbers.values[part],
            marks=numbers.marks[part],
            valid=numbers.valid[part],
            uncertainty=None if known is None else known[part],
        )

    def _difference(self, first: ProductMap, second: ProductMap) -> ProductMap:
        values = first.values - second.values
        if self.choice.legend(self.shown.display, self.shown.layout).is_wheel:
            values -= 180 * np.rint(values / 180)
        return replace(first, values=values, marks=first.marks | second.marks, valid=first.valid & second.valid)

    def _in_words(self, item: PolarImage | RawFrame) -> str:
        region = self.shown.region or self.shown.item.bounds
        method = METHODS.get(item.method) if isinstance(item, PolarImage) and self._is_solved else None
        return f"{self.title}, {region.width}×{region.height}" + (f", by {method.title}." if method else ".")
