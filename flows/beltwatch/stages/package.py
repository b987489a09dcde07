"""The last stage: the champion becomes a Bento."""

from beltwatch.common.files import load_json, write_json
from beltwatch.config.workspace import Workspace


def package(workspace: Workspace) -> None:
    workspace.dist.mkdir(exist_ok=True)
    tag = None
    if load_json(workspace.outcome)["winner"] is None:
        print("The gate refused every candidate: nothing is packaged. See reports/report.html.")
    else:
        from beltwatch.packaging.bento import build_bento, export_bento

        tag = build_bento(workspace.champion)
        export_bento(tag, workspace.dist)
        print(f"Packaged the champion as the Bento {tag}, exported to dist/beltwatch.bento")
    write_json(workspace.reports / "package.json", {"bento": tag})
