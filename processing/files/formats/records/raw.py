"""The formats in which raw frames are opened."""

from polarlab.processing.images.formats import Format, deferred

TIFF = Format(
    name="tiff",
    title="TIFF",
    rank=1,
    suffixes=(".tif", ".tiff"),
    signatures=(b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"),
    open_frames=deferred("raw.tiff:open_tiff"),
)
PNG = Format(
    name="png",
    title="PNG",
    rank=2,
    suffixes=(".png",),
    signatures=(b"\x89PNG",),
    open_frames=deferred("raw.png:open_png"),
)
BMP = Format(
    name="bmp",
    title="BMP",
    rank=3,
    suffixes=(".bmp",),
    signatures=(b"BM",),
    open_frames=deferred("raw.bmp:open_bmp"),
)
PGM = Format(
    name="pgm",
    title="PGM",
    rank=4,
    suffixes=(".pgm", ".ppm"),
    signatures=(b"P2", b"P5", b"P6"),
    open_frames=deferred("raw.pgm:open_pgm"),
)
NPY = Format(
    name="npy",
    title="NPY",
    rank=5,
    suffixes=(".npy",),
    signatures=(b"\x93NUMPY",),
    open_frames=deferred("raw.npy:open_npy"),
)
DNG = Format(
    name="dng",
    title="DNG",
    rank=5.5,
    suffixes=(".dng",),
    signatures=TIFF.signatures,
    open_frames=deferred("raw.tiff:open_tiff"),
)
HEADERLESS = Format(name="headerless", title="Headerless", rank=6, suffixes=(".raw", ".bin"), is_headerless=True)
