"""The site's log."""

import sys

from beltwatch.site.log import FILE_BYTES, OLDER_FILES
from support.commands import call
from support.rig import until

SITE = """
model: .
cameras: {a: {source: "rtsp://viewer:pass%40word@127.0.0.1:9/stream"}}
webhooks: [{url: "http://127.0.0.1:9/hook-key", token: hook-token}]
"""
START = """
import logging, pathlib, threading
from beltwatch.site.log import start_log
from beltwatch.site.settings import load_site
site = load_site(pathlib.Path("site.yaml"))
site.folder.mkdir()
start_log(site)
log = logging.getLogger("beltwatch.site")
"""


def run_with_log(folder, code):
    (folder / "site.yaml").write_text(SITE)
    return call(folder, sys.executable, "-c", START + code)


def test_a_fault_is_logged_once_with_its_traceback_and_no_secret(tmp_path):
    code = """
def fail():
    source = site.cameras["a"].source.get_secret_value()
    raise OSError(f"{source} pass@word hook-token HTTP://127.0.0.1:9/hook-key refused")
for _ in range(3):
    thread = threading.Thread(target=fail, name="reader")
    thread.start()
    thread.join()
"""
    assert run_with_log(tmp_path, code) == "The thread reader died.\n"
    logged = (tmp_path / "site.state/beltwatch.log").read_text()
    assert logged.count("Traceback") == 1
    assert logged.endswith("OSError: [address] [secret] [secret] [address] refused\n")


def test_the_log_stays_within_its_size(tmp_path):
    run_with_log(tmp_path, "for n in range(600): log.info('%s %s.', 'x ' * 5000, n)")
    files = sorted((tmp_path / "site.state").iterdir())
    assert len(files) == 1 + OLDER_FILES
    assert all(file.stat().st_size <= FILE_BYTES for file in files)
    assert files[0].read_text().endswith(" 599.\n")


def test_a_site_whose_log_cannot_be_written_still_stops_the_belt(rig, painted):
    (rig.folder / "site.state/beltwatch.log").mkdir(parents=True)
    camera = {"source": painted / "clip.mp4", "belt": painted / "belt.json", "loop": True}
    no_broker = {"host": "127.0.0.1", "port": rig.ports["mqtt"]}
    rig.write_site(model=painted / "model", cameras={"a": camera}, mqtt=no_broker)
    rig.watch()
    until(lambda: rig.status()["stop"])
    until(lambda: "Not delivered to mqtt" in (rig.folder / "watch.err").read_text())
    assert "Traceback" not in (rig.folder / "watch.err").read_text()
