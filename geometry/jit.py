"""Numba's `njit`, with a disk cache that is safe to share and may fail.

As it comes, that cache raises when the disk is full. It also writes its index before the code, and
takes no lock, so a kill or a second process can leave the index naming the wrong code. The mend
holds for the whole process, since PyTensor's graphs go through the same cache.
"""

from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import numba
from filelock import FileLock
from numba.core.caching import IndexDataCacheFile

njit: Any = partial(numba.njit, cache=True)


def _save(self: Any, key: Any, data: Any) -> None:
    with suppress(OSError), FileLock(Path(self._cache_path, "saving.lock"), timeout=10):
        names = self._load_index()
        names.setdefault(key, self._data_name(1 + len(names)))
        self._save_data(names[key], data)
        self._save_index(names)


IndexDataCacheFile.save = _save  # type: ignore[method-assign]
