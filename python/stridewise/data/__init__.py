"""Lazy input pipelines that say which sample has the wrong size, and which stage gave it that.

data.from_files("photos/*.jpg").shuffle().resize(256).random_crop(224).batch(32)
"""

from stridewise.data._files import read_file
from stridewise.data._pipeline import Pipeline, from_files, from_sequence

__all__ = ["Pipeline", "from_files", "from_sequence", "read_file"]
