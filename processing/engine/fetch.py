"""Run as a script with py-rattler on the path: builds the private environment from conda-forge.

Usage: fetch.py RATTLER_FOLDER PREFIX CACHE SPEC...
It prints `size BYTES`, then `fraction F` as packages arrive.
"""

import asyncio
import os
import sys
from pathlib import Path


async def main(prefix: str, cache: Path, specs: list[str]) -> None:
    from rattler import Gateway, VirtualPackage, install, solve

    gateway = Gateway(cache / "index")
    records = await solve(["conda-forge"], specs, gateway, virtual_packages=VirtualPackage.detect())
    sizes = {f"{r.name.normalized}-{r.version}-{r.build}": r.size or 0 for r in records}
    print("size", sum(sizes.values()), flush=True)
    task = asyncio.ensure_future(install(records, prefix, cache_dir=cache, show_progress=False))
    while not task.done():
        arrived = sum(size for name, size in sizes.items() if (cache / name / "info").exists())
        print("fraction", arrived / sum(sizes.values()), flush=True)
        await asyncio.wait([task], timeout=0.3)
    task.result()


if __name__ == "__main__":
    sys.path[0] = sys.argv[1]
    asyncio.run(main(sys.argv[2], Path(sys.argv[3]), sys.argv[4:]))
    os._exit(0)  # rattler's threads can crash the interpreter while it shuts down
