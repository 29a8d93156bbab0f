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
    open_frames=deferred("raw.containers:open_npy"),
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

# Exports end as these three do, and are told from them by what they hold.
NPZ_ARRAYS = Format(
    name="npz-arrays", title="NPZ", rank=7, suffixes=(".npz",), list_arrays=deferred("stores.npy:npz_arrays")
)
MAT_ARRAYS = Format(
    name="mat-arrays", title="MAT", rank=7.1, suffixes=(".mat",), list_arrays=deferred("stores.mat:mat_arrays")
)
HDF5_ARRAYS = Format(
    name="hdf5-arrays",
    title="HDF5",
    rank=7.2,
    suffixes=(".h5", ".hdf5", ".hdf", ".nxs"),
    list_arrays=deferred("stores.hdf5:hdf5_arrays"),
)

FITS = Format(
    name="fits",
    title="FITS",
    rank=8,
    suffixes=(".fits", ".fit", ".fts", ".fz"),
    signatures=(b"SIMPLE  =",),
    list_arrays=deferred("stores.fits:fits_arrays"),
)
AVI = Format(name="avi", title="AVI", rank=8.1, suffixes=(".avi",), open_frames=deferred("raw.avi:open_avi"))
JPEG_2000 = Format(
    name="jpeg2000",
    title="JPEG 2000",
    rank=8.2,
    suffixes=(".jp2", ".j2k", ".j2c", ".jpf", ".jpx"),
    signatures=(b"\0\0\0\x0cjP  ", b"\xff\x4f\xff\x51"),
    open_frames=deferred("raw.jpeg2000:open_jpeg2000"),
)
