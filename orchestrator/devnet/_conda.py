"""Install conda-forge packages: python _conda.py PREFIX DOWNLOADS SPEC...

It is a process of its own, so that Ctrl-C ends it and no worker carries rattler in its memory.
"""

import asyncio
import os
import sys
from pathlib import Path

from rattler import Gateway, VirtualPackage, install, solve


async def main(prefix: Path, downloads: Path, specs: list[str]) -> None:
    records = await solve(
        ["conda-forge"],
        specs,
        gateway=Gateway(cache_dir=downloads / "repodata"),
        virtual_packages=VirtualPackage.detect(),
    )
    megabytes = sum(record.size or 0 for record in records) / 1e6
    print(f"  downloading {len(records)} packages, {megabytes:.0f} MB", flush=True)
    await install(records, prefix, cache_dir=downloads / "packages", show_progress=False)


if __name__ == "__main__":
    os.umask(0o022)  # under root, Postgres runs these files as another user
    try:
        asyncio.run(main(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3:]))
    except Exception as error:
        sys.exit(f"  {type(error).__name__}")  # its text can hold a proxy's password
    os._exit(0)  # rattler's threads can crash an interpreter that is shutting down
