"""The HTML report in Chromium, DVC's own views, and another tool's predictions."""

import json

import pytest

from beltwatch.data.frames import Box, FrameSet, StoredFrame
from beltwatch.evaluation.gate import Evidence
from beltwatch.evaluation.scores import score
from beltwatch.inference.images import write_image
from beltwatch.reporting.entry import Entry
from beltwatch.reporting.page import Report, render_page
from beltwatch.reporting.tables import class_table
from support.boxes import FAR, OBJECT, detections
from support.commands import call, load
from support.pictures import picture
from support.workspaces import client_of, runs_of, stages_run


def test_the_report_explains_each_model(trained, page, tmp_path):
    [parent] = [run for run in runs_of(trained) if run.info.run_name.startswith("pipeline")]
    logged = client_of(trained).download_artifacts(parent.info.run_id, "report.html", tmp_path)
    page.goto(f"file://{logged}")
    verdict = page.inner_text("#verdict")
    assert "cafod is now models:/beltwatch@champion" in verdict and "gate.min_map50" in verdict
    map50 = load(trained / "reports/metrics.json")["cafod"]["map50/camera/night"]
    assert f"{map50:.3f}" in page.locator("tr", has_text="night (unseen)").first.inner_text()
    cafod, yolo = page.locator("#model-1"), page.locator("#model-2")
    assert cafod.locator("polyline").count() == 3 * 4
    assert cafod.locator(".confusion td").count() == 5 * 5
    assert cafod.get_by_alt_text("Grad-CAM without CFP").is_visible()
    assert yolo.get_by_alt_text("Grad-CAM").is_visible()
    assert yolo.get_by_alt_text("miss:").count() == 8
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
    page.set_viewport_size({"width": 420, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= 420


def test_names_stay_text_on_the_page(page, tmp_path):
    odd = '"><img src=x onerror=alert(1)>'
    write_image(tmp_path / "a" / "frame.jpg", picture(0))
    frame = StoredFrame("a", odd, odd, 0, (160, 120), (Box(odd, OBJECT),), "frame.jpg", 0, -1)
    frames = FrameSet([odd], [frame])
    entries = {"m": Entry(Evidence(score(frames, [detections((odd, FAR, 1))], {odd: 0.5}, [], 1)))}
    report = Report("title", None, [class_table(entries)], entries, [odd])
    page.set_content(render_page(report, frames, tmp_path))
    assert page.locator("img").count() == 2 and page.locator("[onerror]").count() == 0
    assert page.locator(".confusion th").nth(1).inner_text() == odd


def perfect_results(camera, folder):
    annotations = load(camera / "annotations.json")["annotations"]
    results = [
        {k: a[k] for k in ("image_id", "category_id", "bbox")} | {"score": 1} for a in annotations
    ]
    (folder / "results.json").write_text(json.dumps(results))
    return results


def test_imported_predictions_join_the_comparison_and_dvcs_views(workspace, simulated):
    call(workspace, "git", "add", "-A")
    call(workspace, "git", "-c", "user.name=t", "-c", "user.email=", "commit", "-qm", "before")
    perfect_results(simulated / "night", workspace)
    call(
        workspace,
        "beltwatch",
        "import",
        "peer",
        "results.json",
        simulated / "night/annotations.json",
    )
    output = call(workspace, "dvc", "repro", "gate")
    assert stages_run(output) == {"gate"} and "peer is not scored on incline, overhead" in output
    assert load(workspace / "reports/metrics.json")["peer (imported)"]["map50/camera/night"] == 1
    assert load(workspace / "models/champion/manifest.json")["candidate"] == "cafod"
    assert "peer (imported).map50/camera/night" in call(workspace, "dvc", "metrics", "diff")
    plots = call(workspace, "dvc", "plots", "diff", "--json")
    plots = json.loads(plots[plots.index("{") :])
    assert not plots.get("errors")
    for kind in ("loss", "precision_recall", "confusion"):
        [plot] = next(p for name, p in plots["data"].items() if f"{kind}/cafod" in name)
        assert plot["content"]["data"]["values"] and set(plot["revisions"]) == {"HEAD", "workspace"}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"image_id": 9999}, "[0]: image 9999 or category"),
        ({"score": 87}, "0.score: Input should be less than or equal to 1"),
        ({"bbox": [0.1, 0.1, 0.2, 0.2]}, "Give them in pixels"),
    ],
)
def test_wrong_results_are_refused(trained, simulated, tmp_path, change, message):
    first = perfect_results(simulated / "night", tmp_path)[0]
    (tmp_path / "results.json").write_text(json.dumps([first | change]))
    coco = simulated / "night/annotations.json"
    output = call(trained, "beltwatch", "import", "peer", tmp_path / "results.json", coco, status=1)
    assert message in output and not (trained / "imported").exists()
