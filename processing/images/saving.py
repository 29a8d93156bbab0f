"""Writing images in any format, as numbers or as pictures."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from polarlab.processing.core.errors import InputError, PolarlabError
from polarlab.processing.core.frames import RawFrame
from polarlab.processing.images.export_frame import ExportFrame
from polarlab.processing.images.formats import output_for, output_formats, output_named
from polarlab.processing.images.image import PolarImage
from polarlab.processing.images.products import DEFAULT_PRODUCTS, choose_products
from polarlab.processing.images.provenance import Provenance, SourceFile
from polarlab.processing.images.slimming.options import SizeOptions
from polarlab.processing.storage.writing import atomic_path, cause_and_remedy

Exportable = PolarImage | RawFrame | ExportFrame


class ExportWriter:
    """Takes the frames of `open_export_writer` one at a time, and keeps none."""

    def __init__(self, store: Callable[[Any, SourceFile | None, int | None], None], count: int, path: Path):
        self._store, self._count, self._path = store, count, path
        self.written = 0

    def write(self, item: Exportable, source: SourceFile | None = None, source_frame: int | None = None) -> None:
        """A `RawFrame` will do when raw is the only product. `source_frame` is its place in `source`.

        An `ExportFrame` brings its own products and size, so that several formats can share its numbers.
        """
        if self.written == self._count:
            raise InputError(f"This export was opened for {self._count} frames, and has them all.")
        try:
            self._store(item, source, source_frame)
        except OSError as error:  # A batch hears of it here, before the file's own block ends.
            raise PolarlabError(f"Cannot write {self._path}: {cause_and_remedy(error)}") from error
        self.written += 1


@contextmanager
def open_export_writer(
    path: Path,
    format: str,
    count: int = 1,
    *,
    products: Sequence[str] = DEFAULT_PRODUCTS,
    settings: Any = None,
    experiment: Any = None,
    fps: float | None = None,
    request: Mapping[str, Any] | None = None,
    compress: bool = False,
    half: bool = False,
    binning: int = 1,
    overwrite: bool = False,
) -> Iterator[ExportWriter]:
    """Stream exactly `count` frames into the files that `Format.paths` names.

    A stack appears when the block ends, and not at all after an error. Numbered files appear one by one.
    Numbers hold `products`, and pictures follow `settings`, a `FigureSettings`.
    A view that needs a reference takes it from `experiment`.
    `compress`, `half` and `binning` shrink numbers, as `SizeOptions` says.
    `request` is any JSON that the caller wants to find again in `Provenance.request`.
    """
    chosen, products, path = output_named(format), choose_products(products), Path(path)
    if count < 1:
        raise InputError("There is no frame to export. Choose a range that holds some.")
    size = SizeOptions(compress, half, binning)
    chosen.require_fit(size, products)
    paths = chosen.paths(path, count)
    first_kind: list[object] = []
    # Another package's format need not know of experiments.
    drawing = {"request": request, "overwrite": overwrite} | ({"experiment": experiment} if experiment else {})

    def store(item: Exportable, source: SourceFile | None, place: int | None) -> None:
        target, in_file = (path, count) if chosen.stacks else (paths[writer.written], 1)
        if chosen.draw:
            chosen.draw(target, item, source, settings, source_frame=place, **drawing)
            return
        frame = item if isinstance(item, ExportFrame) else ExportFrame.of(item, products, None, size=size)
        details = {"source": source, "source_frame": place, "frame_count": in_file, "request": dict(request or {})}
        described = Provenance.model_validate(dict(frame.provenance) | details)
        frame = replace(frame, provenance=described)
        if chosen.write_files:
            chosen.write_files(target, frame, overwrite)
        elif chosen.write_stack:
            kind = [(described.shape_of(name), described.type_of(name)) for name in described.arrays], described.colours
            first_kind[:] = first_kind or [kind]
            if first_kind != [kind]:
                raise InputError(f"{path}: The frames differ in size, colours or depth. Export them to separate files.")
            append(frame)
        elif chosen.write:
            with atomic_path(target, overwrite=overwrite) as temporary:
                chosen.write(temporary, frame)

    writer = ExportWriter(store, count, path)
    with ExitStack() as resources:
        if chosen.draw_video:
            video = chosen.draw_video(path, settings, fps=fps, **drawing)
            writer = ExportWriter(resources.enter_context(video).write, count, path)
        elif chosen.write_stack:
            unfinished = resources.enter_context(atomic_path(path, overwrite=overwrite))
            append = resources.enter_context(chosen.write_stack(unfinished))
        yield writer
        if writer.written != count:
            raise InputError(f"{path}: Only {writer.written} of {count} frames arrived. Export it again.")


def save_image(
    path: Path | str,
    image: PolarImage | RawFrame,
    *,
    format: str | None = None,
    products: Sequence[str] = DEFAULT_PRODUCTS,
    settings: Any = None,
    view: str | None = None,
    bits: int | None = None,
    marks: bool | None = None,
    experiment: Any = None,
    source: SourceFile | None = None,
    compress: bool = False,
    half: bool = False,
    binning: int = 1,
    overwrite: bool = False,
) -> None:
    """One image, in the format that the suffix names unless `format` does. `.png` is a figure.

    `view` replaces that of `settings`. `bits` and `marks` are those of `PictureSettings`, for the format `picture`.
    Without `settings`, its photographs get a white balance and a tone curve that suit the image.
    """
    path = Path(path)
    if (chosen := output_named(format) if format else output_for(path)) is None:
        suffixes = ", ".join(each.suffix for each in output_formats().values())
        raise InputError(f"{path}: Its suffix names no format. End the name in one of {suffixes}.")
    stated = {name: value for name, value in (("view", view), ("bits", bits), ("marks", marks)) if value is not None}
    if stated.keys() - {"view"} and chosen.name != "picture":
        raise InputError('bits and marks belong to a plain picture. Add format="picture".')
    if stated and not chosen.is_picture:
        raise InputError("A view chooses what a picture shows. For numbers, give products.")
    # The settings lie in a layer above.
    if chosen.name == "picture":
        plain = resolve_name("polarlab.processing.figures.picture:PictureSettings").like(settings, **stated)
        settings = plain if settings else plain.suited_to(image)
    elif stated:
        settings = replace(settings or resolve_name("polarlab.processing.figures.views:FigureSettings")(), **stated)
    size: dict[str, Any] = {"compress": compress, "half": half, "binning": binning}
    with open_export_writer(
        path, chosen.name, products=products, settings=settings, experiment=experiment, overwrite=overwrite, **size
    ) as writer:
        writer.write(image, source)
