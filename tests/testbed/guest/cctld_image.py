"""cctld_image.py GUEST CCTLD ENGINE: prints an OCI archive that stands in for the Dockerfile's image.

It has that image's entry point and user, with BusyBox in place of Debian, and no git or ssh.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

from images import Guest, Images, Layer

LIBRARIES = (
    "libm.so.6",
    "libgcc_s.so.1",
    "libresolv.so.2",
    "libdl.so.2",
    "libpthread.so.0",
)


def main(root: Path, cctld: Path, engine: Path) -> None:
    with tempfile.TemporaryDirectory() as folder:
        guest, images, stripped = (
            Guest(root),
            Images(Path(folder, "registry")),
            Path(folder, "cctld"),
        )
        subprocess.run(["strip", "-o", stripped, cctld], check=True)
        files = guest.with_libraries(
            *(f"/lib/x86_64-linux-gnu/{it}" for it in LIBRARIES)
        )
        files |= {f"/usr/local/bin/{it.name}": it for it in (stripped, engine)}
        layers = [guest.busybox(), Layer(files)]
        images.add(
            "registry.example.com/cctld:0.1.0",
            layers,
            "/usr/local/bin/cctld",
            user="65532",
        )
        images.print()


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
