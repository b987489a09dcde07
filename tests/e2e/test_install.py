"""beltwatch installed from a wheel and from a git URL, and used outside the checkout."""

import shlex
import site
import sys
from pathlib import Path

import pytest
from huggingface_hub import hf_hub_download

from beltwatch.config.params import candidate_from, editing_params
from beltwatch.processes.programs import GIT_AUTHOR
from support.commands import call, load
from support.workspaces import TINY

CHECKOUT = Path(__file__).parents[2]


def installed(folder, requirement):
    """Its libraries are this environment's, but not through the editable install."""
    call(folder.parent, "uv", "venv", "--quiet", "--python", sys.executable, folder)
    call(folder, "uv", "pip", "install", "--quiet", "--no-deps", "--python", folder, requirement)
    [packages] = folder.glob("lib/*/site-packages")
    (packages / "libraries.pth").write_text(site.getsitepackages()[0])
    return packages / "beltwatch"


@pytest.mark.slow
def test_a_wheel_and_a_git_url_do_the_main_job_with_no_network(simulated, tmp_path):
    source, mine = tmp_path / "source", tmp_path / "mine"
    for name in call(CHECKOUT, "git", "ls-files", "-co", "--exclude-standard").splitlines():
        if (CHECKOUT / name).is_file():
            (source / name).parent.mkdir(parents=True, exist_ok=True)
            (source / name).write_bytes((CHECKOUT / name).read_bytes())
    for command in (["init"], ["add", "."], [*GIT_AUTHOR, "commit", "--message", "All"]):
        call(source, "git", *command)
    call(source, "uv", "build", "--quiet", "--wheel", "--out-dir", tmp_path)
    from_wheel = installed(tmp_path / "wheel", next(tmp_path.glob("*.whl")))
    from_git = installed(tmp_path / "git", f"git+{source.as_uri()}")
    call(tmp_path, "diff", "--recursive", from_wheel, from_git)
    where = "import beltwatch.cli as cli; print(cli.__file__)"
    assert call(tmp_path, tmp_path / "wheel/bin/python", "-c", where).startswith(str(from_wheel))

    call(tmp_path, tmp_path / "git/bin/beltwatch", "init", mine)
    weights = hf_hub_download(f"timm/{candidate_from(TINY).backbone}", "model.safetensors")
    (mine / "backbone.safetensors").write_bytes(Path(weights).read_bytes())
    with editing_params(mine / "params.yaml") as params:
        params["candidates"] = {
            "small": TINY | {"epochs": 3, "weights": "backbone.safetensors", "int8": True}
        }
        params["gate"].update(min_map50=0, max_latency_ms=60_000, max_int8_loss=1)
    script = f"""ip link set lo up && ip -oneline link | wc -l &&
        export PATH={shlex.quote(f"{tmp_path}/wheel/bin")}:$PATH HF_HOME=empty &&
        beltwatch add only {simulated}/incline && dvc repro && beltwatch doctor &&
        beltwatch predict models/champion {simulated}/night --out boxes.json --min-score 0.01"""
    output = call(mine, "unshare", "--map-root-user", "--net", "bash", "-c", script)
    assert output.startswith("1\n") and "ok   champion: small, unproved" in output
    assert load(mine / "boxes.json") and (mine / "dist/beltwatch.bento").exists()

    quantised, original = (mine / "work/small/bundle" / name for name in (".", "float"))
    assert (quantised / "model.onnx").stat().st_size < (original / "model.onnx").stat().st_size / 2
    assert set(load(mine / "work/small/scores.json")["float_map50"]) == {"only"}
    assert not (mine / "models/champion/float").exists()
