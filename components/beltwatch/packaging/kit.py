"""A first install: the Bento, every wheel that it needs, and what runs it as a service."""

import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

import bentoml

from beltwatch.common.errors import UserError
from beltwatch.common.folders import files_under
from beltwatch.common.writing import whole_file
from beltwatch.inference.bundle import checksum
from beltwatch.packaging.bento import build_bento

_FOLDER = "beltwatch-site"


def write_kit(bundle: Path, out: Path) -> None:
    """Its wheels are for this machine's Python version and processor."""
    with tempfile.TemporaryDirectory(dir=out.parent) as scratch:
        kit = Path(shutil.copytree(Path(__file__).parent / "site_files", Path(scratch, _FOLDER)))
        shutil.copytree(bentoml.get(build_bento(bundle)).path, kit / "bento")
        requirements = kit / "bento/env/python/requirements.txt"
        download = [sys.executable, "-m", "pip", "download", "--quiet", "--only-binary=:all:"]
        done = subprocess.run(
            [*download, "--dest", kit / "wheels", "-r", requirements],
            capture_output=True,
            text=True,
        )
        if done.returncode:
            raise UserError(f"pip could not download the site's wheels:\n{done.stderr.strip()}")
        (kit / "python-version").write_text("{}.{}".format(*sys.version_info))
        (kit / "install.sh").chmod(0o755)
        sums = [f"{checksum(file)}  {file.relative_to(kit)}\n" for file in files_under(kit)]
        (kit / "SHA256SUMS").write_text("".join(line for line in sums if "site.yaml" not in line))
        with whole_file(out) as file, tarfile.open(fileobj=file, mode="w") as archive:
            archive.add(kit, _FOLDER, filter=_readable)


def _readable(entry: tarfile.TarInfo) -> tarfile.TarInfo:
    """The service runs as a user of its own."""
    mode = entry.mode | (0o555 if entry.isdir() else 0o444)
    return entry.replace(mode=mode, uid=0, gid=0, uname="", gname="", deep=False)
