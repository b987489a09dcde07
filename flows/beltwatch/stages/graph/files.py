"""The installed dvc.yaml, and the outputs of it that git must not keep."""

from pathlib import Path

GRAPH = Path(__file__).with_name("dvc.yaml")
_IGNORED = Path(__file__).with_name("gitignore")


def ignore_outputs(folder: Path) -> None:
    path = folder / ".gitignore"
    lines = path.read_bytes().splitlines() if path.exists() else []
    lines += [line for line in _IGNORED.read_bytes().splitlines() if line not in lines]
    path.write_bytes(b"\n".join(lines) + b"\n")
