"""What a file's samples tell of how they were taken. None means unsure."""

from polarlab.processing.files.evidence.bits import likely_bits
from polarlab.processing.files.evidence.colour import sensor_of
from polarlab.processing.files.evidence.form import form_of
from polarlab.processing.files.evidence.insisting import veto_unless
from polarlab.processing.files.evidence.veto import require_layout_fits, require_tiles_fit

__all__ = ["form_of", "likely_bits", "require_layout_fits", "require_tiles_fit", "sensor_of", "veto_unless"]
