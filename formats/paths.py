"""Paths as people know them."""

import os
from pathlib import Path


def absolute(path: Path) -> Path:
    """Links are not followed, since their own names are the ones that people know."""
    return Path(os.path.normpath(path.absolute()))
