"""Files that appear whole or not at all."""

from __future__ import annotations

import os
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from ..errors import GnnwrError


@contextmanager
def scratch_folder(parent: Path, mode: int = 0o777) -> Iterator[Path]:
    """Not tempfile's. On Windows its files keep an owner-only permission when they are moved out,
    and where it may not write it retries almost for ever."""
    folder = parent / f".gnnwr-{secrets.token_hex(4)}"
    folder.mkdir(mode)
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yields a path of the same name in a scratch folder. If the block succeeds, the file and any
    side files written there replace those beside `path`."""
    final = Path(path).absolute()
    try:
        if final.is_dir():
            raise GnnwrError(f"Cannot write {final}: it is a folder.")
        with scratch_folder(final.parent) as folder:
            yield folder / final.name
            for written in folder.iterdir():
                written.replace(final.with_name(written.name))
    except OSError as error:
        raise GnnwrError(f"Cannot write {final}: {error.strerror or error}.") from error


def check_replaceable(files: Iterable[Path]) -> None:
    """Windows can neither replace nor rename a file that is open; this finds out without harm."""
    for file in files:
        try:
            file.rename(file)
        except OSError as error:
            raise GnnwrError(
                f"Cannot write {file}: {error.strerror}. Close it wherever it is open, or choose "
                "another file."
            ) from error
