import sys

import pytest

from beltwatch.common.errors import UserError
from beltwatch.config.workspace import Workspace
from beltwatch.processes.programs import KILL_MARK
from beltwatch.processes.supervision import explained
from support.commands import call


@pytest.mark.parametrize(
    ("ending", "status"), [("pass", 0), ("exit(1)", 1), ("os.kill(os.getpid(), 9)", 137)]
)
def test_only_a_killed_stage_leaves_its_mark(tmp_path, monkeypatch, ending, status):
    monkeypatch.setenv(KILL_MARK, str(tmp_path / "mark"))
    script = f"import os, beltwatch.processes.supervision as s; s.supervise('train'); {ending}"
    call(tmp_path, sys.executable, "-c", script, status=status)
    assert (tmp_path / "mark").exists() == (status == 137)


def test_a_cause_is_not_read_from_an_errors_words(tmp_path):
    with pytest.raises(KeyError), explained("train", Workspace(tmp_path)):
        raise KeyError("no space left, out of memory")


def test_torchs_error_is_quoted_and_its_traceback_kept(tmp_path):
    with (
        pytest.raises(UserError, match="train: its own words\nIf memory ran out"),
        explained("train", Workspace(tmp_path)),
    ):
        raise RuntimeError("its own words")
    assert "Traceback" in (tmp_path / ".beltwatch/logs/stage.log").read_text()
