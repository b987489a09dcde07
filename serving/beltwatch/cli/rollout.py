"""`beltwatch rollout`, `rollback` and `receipt`."""

import os
import ssl
import time
from pathlib import Path
from typing import Any

import httpx

from beltwatch.cli.arguments import bundle_folder, workspace_feature
from beltwatch.common.errors import UserError
from beltwatch.common.files import load_json, write_json
from beltwatch.service.access import INSTALL_PATH
from beltwatch.site.rollout.release import pack
from beltwatch.site.rollout.rollouts import FINAL_STAGES
from beltwatch.site.settings import load_site

_TOKEN = "BELTWATCH_INSTALL_TOKEN"


class _Site:
    """A running site, by its URL or, on its own machine, by its site file."""

    def __init__(self, site: str, ca: Path | None) -> None:
        self.url, token = site.rstrip("/"), os.environ.get(_TOKEN)
        is_url = site.startswith(("http://", "https://"))
        if not is_url:
            http = load_site(Path(site)).http
            if not (http and http.install_token):
                raise UserError(
                    f"{site}: set http.install_token, and start `beltwatch watch` again."
                )
            self.url, ca = http.url, ca or http.certificate
            token = http.install_token.get_secret_value()
        if not token:
            raise UserError(f"Set {_TOKEN} to the site file's http.install_token.")
        tls = ssl.create_default_context(cafile=ca)
        if not is_url:  # its own certificate is trusted as it stands, whatever name it bears
            tls.check_hostname, tls.verify_flags = False, ssl.VERIFY_X509_PARTIAL_CHAIN
        headers = {"Authorization": f"Bearer {token}"}
        self._client = httpx.Client(headers=headers, verify=tls, timeout=300, trust_env=False)

    def ask(self, method: str, path: str, **more: Any) -> Any:
        try:
            answer = self._client.request(method, f"{self.url}{INSTALL_PATH}{path}", **more)
            content = answer.json()
        except (httpx.HTTPError, httpx.InvalidURL, ValueError) as error:
            raise UserError(f"No beltwatch site answers at {self.url}: {error}") from None
        if answer.is_error:
            raise UserError(f"{self.url}: {content.get('error', answer.status_code)}")
        return content


def rollout(
    model: str,
    site: str | None,
    out: Path | None,
    first_install: bool,
    only: list[str],
    canary: list[str],
    accept_untried: bool,
    ca: Path | None,
) -> None:
    if bool(site) == bool(out) or (first_install and site):
        raise UserError(
            "Give either --site, or --out for a file to carry. --first-install needs --out."
        )
    if out and out.exists():
        raise UserError(f"{out} exists already. Give another --out FILE.")
    release = Path(model).read_bytes() if Path(model).is_file() else pack(bundle_folder(model))
    if out and first_install:
        workspace_feature("first_install", "--first-install")(bundle_folder(model), out)
        print(f"At the site: tar xf {out.name} && beltwatch-site/install.sh /opt/beltwatch")
    elif out:
        out.write_bytes(release)
        print(f"At the site: beltwatch rollout {out.name} --site SITE.yaml")
    elif site:
        options = {"only": only, "canary": canary, "accept_untried": accept_untried}
        _follow(_Site(site, ca), release, options)


def _follow(site: _Site, release: bytes, options: dict[str, Any]) -> None:
    site.ask("GET", "/receipt")  # a wrong token or address shows before the upload
    last = site.ask("POST", "", content=release, params=options)
    print("The site carries on by itself if this command is stopped.")
    print(f"{last['stage']}: {last['text']}", flush=True)
    while last["stage"] not in FINAL_STAGES:
        time.sleep(1)
        receipt = site.ask("GET", "/receipt")
        events = receipt["rollouts"]
        ids = [event["id"] for event in events]
        newer = events[: ids.index(last["id"]) if last["id"] in ids else 0]
        for last in reversed(newer):
            print(f"{last['stage']}: {last['text']}", flush=True)
    _record(receipt)
    if last["stage"] != "done":
        raise UserError(f"The site is back on its old model: {last['text']}")


def rollback(site: str, ca: Path | None) -> None:
    running = _Site(site, ca)
    print("{stage}: {text}".format(**running.ask("POST", "/rollback")))
    _record(running.ask("GET", "/receipt"))


def receipt(source: str, out: Path | None, ca: Path | None) -> None:
    is_carried = source.lower().endswith(".json")
    content = load_json(Path(source)) if is_carried else _Site(source, ca).ask("GET", "/receipt")
    if out:
        write_json(out, content)
        print(f"In the workspace: beltwatch receipt {out.name}")
    else:
        workspace_feature("receipt", "Without --out, this command")(content, Path(source))


def _record(receipt: dict[str, Any]) -> None:
    """Where there is a workspace; at a site there is none."""
    try:
        workspace_feature("receipt", "Recording it")(receipt, Path("the site's receipt"))
    except UserError as error:
        print(f"Not recorded in MLflow. {error} `beltwatch receipt` can do that later.")
