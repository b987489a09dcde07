"""The first stage: checks params.yaml, and writes the cache keys that the others depend on."""

import json
from collections.abc import Iterable

from beltwatch.common.writing import write_whole
from beltwatch.config.workspace import Workspace
from beltwatch.stages.graph import cache_keys
from beltwatch.stages.graph.sources import installed_files


def check(workspace: Workspace) -> None:
    """Runs on every `dvc repro`, so it imports nothing heavy unless something has changed."""
    folder = workspace.local / "code"
    memo = folder / "checked.json"
    imported = cache_keys.files_hash(workspace.imported, "*.json")
    clips = cache_keys.clips_hash(workspace)
    settings = cache_keys.files_hash(workspace.root, "params.yaml")
    inputs = [cache_keys.sources_hash(installed_files()), settings, imported, clips]
    if memo.exists():
        last = json.loads(memo.read_bytes())
        if last == {"inputs": inputs, "start_files": _stamps(workspace, last["start_files"])}:
            return

    params = workspace.params
    start_files = [candidate.starts_from for candidate in params.candidates.values()]
    stamps = _stamps(workspace, filter(None, start_files))
    # Inputs that a workspace need not have, so that dvc.yaml cannot name them.
    optional = {"export": repr(params.output), "gate": imported, "evaluate": clips}
    folder.mkdir(parents=True, exist_ok=True)
    for key in cache_keys.CODE:
        (folder / key).write_text(cache_keys.code_hash(key) + optional.get(key, ""))
    for name, candidate in params.candidates.items():
        (folder / f"weights-{name}").write_text(cache_keys.start_weights_hash(workspace, candidate))
    write_whole(memo, json.dumps({"inputs": inputs, "start_files": stamps}).encode())


def _stamps(workspace: Workspace, names: Iterable[str]) -> dict[str, int | None]:
    """When each file last changed. Unlike the modified time, no program can set this one."""
    files = {name: workspace.root / name for name in names}
    return {name: f.stat().st_ctime_ns if f.exists() else None for name, f in files.items()}
