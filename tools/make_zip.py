"""Usage: make_zip.py OUTPUT. Packs the plugin as QGIS's installer and plugin site want it."""

import sys
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
FILES = ("__init__.py", "plugin.py", "metadata.txt", "LICENSE", "README.md", "CHANGELOG.md")
FOLDERS = {
    "core": (".py", ".html"),
    "processing": (".py", ".model3"),
    "ui": (".py",),
    "icons": (".svg",),
    "i18n": (".qm",),
    "docs": (".md", ".png"),
}


def make_zip(output: Path) -> None:
    found = [
        path
        for name, kinds in FOLDERS.items()
        for path in (ROOT / name).rglob("*")
        if path.suffix in kinds
    ]
    output.parent.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(output, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
        for path in [ROOT / name for name in FILES] + sorted(found):
            archive.write(path, "deep_gnnwr" / path.relative_to(ROOT))


if __name__ == "__main__":
    make_zip(Path(sys.argv[1]))
