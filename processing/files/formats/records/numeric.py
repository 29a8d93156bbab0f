"""The formats in which products are exported as numbers, and read back."""

from polarlab.processing.images.formats import Format, deferred

NPZ = Format(
    name="npz",
    title="NPZ",
    help="NumPy archive",
    rank=10,
    suffixes=(".npz",),
    write=deferred("formats.npz:write"),
    reader=deferred("formats.npz:NpzReader"),
    has_own_checksums=True,
    compresses=True,
    holds_half=True,
    takes_strips=True,
)
OME_TIFF = Format(
    name="ome-tiff",
    title="OME-TIFF",
    rank=11,
    suffixes=(".ome.tif", ".ome.tiff"),
    aliases=("tif", "tiff", "ome", "ometiff", "ome-tif"),
    write_stack=deferred("formats.ome_tiff:writing"),
    reader=deferred("formats.ome_tiff:OmeTiffReader"),
    compresses=True,
    shares_suffix=True,
)
PNG16 = Format(
    name="png16",
    title="16-bit PNG",
    help="16-bit PNG with JSON",
    rank=12,
    suffixes=(".png16.json",),
    aliases=("png",),
    write_files=deferred("formats.png16:write"),
    other_files=deferred("formats.png16:plane_files"),
    reader=deferred("formats.png16:Png16Reader"),
    has_own_checksums=True,
    compresses=True,
    is_cut_off=deferred("formats.png16:is_cut_off"),
    value_bytes=2,
)
MAT = Format(
    name="mat",
    title="MAT",
    help="MATLAB",
    rank=13,
    suffixes=(".mat",),
    write=deferred("formats.mat_products:write"),
    reader=deferred("formats.mat_products:MatReader"),
    compresses=True,
    shares_suffix=True,
)
HDF5 = Format(
    name="hdf5",
    title="HDF5",
    rank=14,
    suffixes=(".h5", ".hdf5"),
    aliases=("h5",),
    write_stack=deferred("formats.hdf5:writing"),
    reader=deferred("formats.hdf5:Hdf5Reader"),
    compresses=True,
    holds_half=True,
    takes_strips=True,
)
EXR = Format(
    name="exr",
    title="EXR",
    help="OpenEXR",
    rank=15,
    suffixes=(".exr",),
    write=deferred("formats.exr_writing:write"),
    reader=deferred("formats.exr:ExrReader"),
    compresses=True,
    holds_half=True,
    read_stokes=deferred("formats.exr:foreign_stokes"),
)
OME_ZARR = Format(
    name="ome-zarr",
    title="OME-Zarr",
    help="OME-Zarr in one file",
    rank=16,
    suffixes=(".ozx",),
    aliases=("zarr", "omezarr", "ozx"),
    write_stack=deferred("formats.ome_zarr:writing"),
    reader=deferred("formats.ome_zarr:OmeZarrReader"),
    compresses=True,
    holds_half=True,
    takes_strips=True,
)
