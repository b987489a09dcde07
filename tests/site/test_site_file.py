"""Mistakes in the site file."""

import pytest

from beltwatch.common.errors import UserError
from beltwatch.site.settings import load_site


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("http: {host: 0.0.0.0}", "line 4, http: listening on 0.0.0.0 needs a `token`"),
        ("http: {token: hunter2}", "line 4, http.token: .*at least 16"),
        (
            "http: {token: hunter2hunter2hunter2, install_token: hunter2hunter2hunter2}",
            "must differ",
        ),
        ("mqtt: {host: a, pasword: hunter2}", "line 4, mqtt.pasword: .*Did you mean 'password'"),
        ("mqtt: {host: a, password: '${NOT_SET_ANYWHERE}'}", "NOT_SET_ANYWHERE is not set"),
        ("rules: {wood: halt}", "line 4, rules: give wood stop, warn, log"),
        ("rules: {wood: {stop_from_mm: 300}}", "camera a needs `belt_width_mm`"),
        ("  b: {source: 'rstp://u:hunter2@host'}", "line 4, cameras.b.source: this is no video"),
        ("  b: {source: 'rtsp://u:hunter2@a', source: 'rtsp://u:hunter2@b'}", "line 4: not valid"),
        ("  b/c: {source: 0}", "line 4, cameras.b/c"),
        ("  b: {source: 0, belt: none.json}", "none.json does not exist"),
    ],
)
def test_a_mistake_in_the_site_file_is_named_without_its_secrets(tmp_path, line, message):
    (tmp_path / "site.yaml").write_text(f"model: .\ncameras:\n  a: {{source: 0}}\n{line}\n")
    with pytest.raises(UserError, match=message) as error:
        load_site(tmp_path / "site.yaml")
    assert "hunter2" not in str(error.value)
