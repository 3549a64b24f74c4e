"""Install micromamba from conda-forge into the folder given, for machines with no conda."""

import asyncio
import os
import sys

from rattler import VirtualPackage, install, solve


async def main(prefix: str) -> None:
    records = await solve(
        ["conda-forge"], ["micromamba>=2,<3"], virtual_packages=VirtualPackage.detect()
    )
    await install(records, target_prefix=prefix, show_progress=False)


asyncio.run(main(sys.argv[1]))
os._exit(0)  # rattler's threads can crash the interpreter while it shuts down
