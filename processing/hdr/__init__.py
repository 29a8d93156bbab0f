"""High dynamic range: choosing a bracket of exposures, and merging it into one raw frame."""

from polarlab.processing.hdr.bracket import MAX_BRACKET_EXPOSURE_S, bracket_for
from polarlab.processing.hdr.merging import merge, merge_in_words

__all__ = ["MAX_BRACKET_EXPOSURE_S", "bracket_for", "merge", "merge_in_words"]
