"""The pass over a mosaic that is behind `preview.quick_planes`."""
