"""Files that appear whole or not at all."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ..errors import GnnwrError


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yields a path of the same name in a scratch folder. If the block succeeds, the file and any
    side files written there replace those beside `path`."""
    final = Path(path).absolute()
    try:
        if final.is_dir():
            raise GnnwrError(f"Cannot write {final}: it is a folder.")
        with tempfile.TemporaryDirectory(
            prefix=".gnnwr-", dir=final.parent, ignore_cleanup_errors=True
        ) as folder:
            yield Path(folder, final.name)
            for written in Path(folder).iterdir():
                written.replace(final.with_name(written.name))
    except OSError as error:
        raise GnnwrError(f"Cannot write {final}: {error.strerror or error}.") from error
