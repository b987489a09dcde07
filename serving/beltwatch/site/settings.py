"""Loads and checks the site file."""

import os
import re
import ssl
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PositiveFloat,
    SecretStr,
    StringConstraints,
    ValidationInfo,
    model_validator,
)

from beltwatch.common.errors import UserError
from beltwatch.common.names import CAMERA_NAME
from beltwatch.common.section import Section
from beltwatch.common.settings import check_settings
from beltwatch.common.yaml_file import parse_yaml
from beltwatch.inference.runtime import provider_named
from beltwatch.monitoring.rules import ACTIONS, FromSize, Rules
from beltwatch.service.access import SHORTEST_TOKEN, is_loopback
from beltwatch.vision.geometry import Size
from beltwatch.vision.live import LiveSource
from beltwatch.vision.video.cameras import is_usb

_STREAM = re.compile(r"(rtsps?|https?)://.+", re.IGNORECASE)


def _from_environment(text: Any) -> Any:
    def value(match: re.Match) -> str:
        if match[1] not in os.environ:
            raise ValueError(f"the environment variable {match[1]} is not set")
        return os.environ[match[1]]

    return re.sub(r"\$\{(\w+)\}", value, str(text)) if isinstance(text, str | int) else text


def _beside_site_file(path: Path, info: ValidationInfo) -> Path:
    return Path(str(info.context)) / path.expanduser()


def _existing(path: Path) -> Path:
    if not path.exists():
        raise ValueError(f"{path} does not exist")
    return path


def _source(source: SecretStr, info: ValidationInfo) -> SecretStr:
    text = source.get_secret_value().strip()
    if _STREAM.fullmatch(text):
        scheme, _, rest = text.partition(":")
        return SecretStr(f"{scheme.lower()}:{rest}")
    if text.isdecimal() or is_usb(text):
        return SecretStr(f"/dev/video{text}" if text.isdecimal() else text)
    if _beside_site_file(Path(text), info).is_file():
        return SecretStr(str(_beside_site_file(Path(text), info)))
    # A mistyped address may hold a password.
    shown = "this" if re.search("[@:?]", text) else f"'{text}'"
    raise ValueError(f"{shown} is no video file, rtsp:// address or USB camera's number")


def _size(size: Any) -> Size:
    match = re.fullmatch(r"([1-9]\d{1,3}) ?[x×] ?([1-9]\d{1,3})", str(size), re.IGNORECASE)
    if not match:
        raise ValueError("give a width and a height in pixels, such as 1280x720")
    return int(match[1]), int(match[2])


def _certificates(path: Path) -> Path:
    try:
        ssl.create_default_context(cafile=path)
    except OSError:
        raise ValueError(
            f"{path} cannot be read as a PEM certificate. `openssl x509 -in FILE` converts one"
        ) from None
    return path


def _rules(rules: Any) -> Any:
    if not isinstance(rules, dict):
        return rules
    rules = {name: rule.lower() if isinstance(rule, str) else rule for name, rule in rules.items()}
    for name, rule in rules.items():
        is_by_size = isinstance(rule, dict) and rule and set(rule) <= set(FromSize.model_fields)
        if rule not in ACTIONS and not is_by_size:
            raise ValueError(
                f"give {name} stop, warn, log, or {{stop_from_mm: N, warn_from_mm: N}}"
            )
    return rules


def _name(name: str) -> str:
    if not re.fullmatch(CAMERA_NAME, name):
        raise ValueError("a name has at most 64 letters, digits, _ and -, and no spaces")
    return name


def _provider(name: str) -> str:
    try:
        return provider_named(name)
    except UserError as error:
        raise ValueError(str(error)) from None


Provider = Annotated[str, AfterValidator(_provider)]
Secret = Annotated[SecretStr, BeforeValidator(_from_environment)]
Token = Annotated[Secret, Field(min_length=SHORTEST_TOKEN)]
Place = Annotated[Path, AfterValidator(_beside_site_file)]
Existing = Annotated[Place, AfterValidator(_existing)]
Name = Annotated[str, AfterValidator(_name)]
Port = Annotated[int, Field(ge=1, le=65535)]
Share = Annotated[float, Field(ge=0, le=1)]
CheckedRules = Annotated[Rules, BeforeValidator(_rules)]


class _Section(Section, BaseModel):
    model_config = ConfigDict(
        coerce_numbers_to_str=True, validate_default=True, allow_inf_nan=False
    )


class CameraSettings(_Section):
    source: Annotated[Secret, AfterValidator(_source)]
    belt: Existing | None = None
    model: Existing | None = None
    provider: Provider | None = None
    thresholds: dict[str, Share] = {}
    rules: CheckedRules = {}
    belt_width_mm: PositiveFloat | None = None
    belt_length_mm: PositiveFloat | None = None
    accept_unproved: bool = False
    max_fps: PositiveFloat = 12.5
    timeout_seconds: PositiveFloat = 5
    frozen_seconds: PositiveFloat = 2
    loop: bool = False
    ca: Annotated[Existing, AfterValidator(_certificates)] | None = None
    size: Annotated[Size, BeforeValidator(_size)] | None = None

    @model_validator(mode="after")
    def _keys_fit_source(self) -> Self:
        source = self.source.get_secret_value()
        if self.ca and not source.startswith(("rtsps:", "https:")):
            raise ValueError("`ca` needs an rtsps:// or https:// source: no other is encrypted")
        if self.size and not is_usb(source):
            raise ValueError("`size` is for a USB camera. Set any other's size in the camera")
        return self

    def live_source(self) -> LiveSource:
        source = self.source.get_secret_value()
        return LiveSource(source, self.timeout_seconds, self.max_fps, self.ca, self.size)

    @property
    def file(self) -> Path | None:
        source = self.source.get_secret_value()
        return None if _STREAM.fullmatch(source) or is_usb(source) else Path(source)

    @property
    def is_live(self) -> bool:
        return self.loop or self.file is None


class Http(_Section):
    host: str = "127.0.0.1"
    port: Port = 3000
    token: Token | None = None
    install_token: Token | None = None
    certificate: Existing | None = None
    key: Existing | None = None

    @property
    def url(self) -> str:
        """From the site's own machine."""
        host = "127.0.0.1" if self.host in ("0.0.0.0", "::") else self.host
        host = f"[{host}]" if ":" in host else host
        return f"{'https' if self.certificate else 'http'}://{host}:{self.port}"

    @model_validator(mode="after")
    def _is_guarded(self) -> Self:
        if not (self.token or is_loopback(self.host)):
            raise ValueError(f"listening on {self.host} needs a `token`")
        if self.token and self.token == self.install_token:
            raise ValueError("`install_token` must differ from `token`")
        if bool(self.certificate) != bool(self.key):
            raise ValueError("TLS needs both `certificate` and `key`")
        return self


class Mqtt(_Section):
    host: str = Field(min_length=1)
    port: Port | None = None
    topic: Annotated[str, StringConstraints(pattern=r"^[^#+]+$")] | None = None
    username: str | None = None
    password: Secret | None = None
    tls: bool = False
    ca: Existing | None = None


class Webhook(_Section):
    url: Secret
    token: Secret | None = None
    ca: Existing | None = None

    @model_validator(mode="after")
    def _is_http(self) -> Self:
        if not re.fullmatch(r"https?://\S+", self.url.get_secret_value()):
            raise ValueError("`url` must start with http:// or https://")
        return self


class Modbus(_Section):
    host: str = "127.0.0.1"
    port: Port = 5020
    acknowledge: bool = False  # Modbus has no login, so it is read-only unless asked
    warning_seconds: PositiveFloat = 10


class Storage(_Section):
    folder: Place | None = None
    max_mb: PositiveFloat = 2000


class Bounds(_Section):
    shadow_minutes: PositiveFloat = 30
    canary_minutes: PositiveFloat = 30
    all_minutes: PositiveFloat = 30
    min_recall: Share = 0.9
    alarm_ratio: float = Field(default=2, ge=1)
    alarm_slack: int = Field(default=3, ge=0)
    max_latency_ms: PositiveFloat = 200

    def most_beside(self, alarms: int) -> float:
        """That one model may raise where the other raised so many."""
        return self.alarm_ratio * alarms + self.alarm_slack


class Site(_Section):
    format_version: Literal[1] = 1
    name: Name = "site"
    model: Existing | None = None
    provider: Provider = "cpu"
    rules: CheckedRules = {}
    cameras: dict[Name, CameraSettings] = Field(min_length=1)
    http: Http | None = None
    mqtt: Mqtt | None = None
    webhooks: list[Webhook] = []
    modbus: Modbus | None = None
    storage: Storage = Field(default_factory=lambda: Storage.model_construct())
    rollout: Bounds = Bounds()

    @model_validator(mode="after")
    def _cameras_are_whole(self) -> Self:
        for name, camera in self.cameras.items():
            camera.model = camera.model or self.model
            camera.provider = camera.provider or self.provider
            camera.rules = self.rules | camera.rules
            if camera.model is None:
                raise ValueError(f"camera {name} needs a `model`, its own or the site's")
            by_size = any(isinstance(rule, FromSize) for rule in camera.rules.values())
            if (by_size or camera.belt_length_mm) and not camera.belt_width_mm:
                raise ValueError(f"camera {name} needs `belt_width_mm` to measure in millimetres")
        if self.http is None and self.is_live:
            self.http = Http()
        return self

    @property
    def is_live(self) -> bool:
        return any(camera.is_live for camera in self.cameras.values())

    @property
    def folder(self) -> Path:
        assert self.storage.folder
        return self.storage.folder


def load_site(path: Path) -> Site:
    content = parse_yaml(path.read_bytes(), path)
    site = check_settings(Site, content, path, context=path.absolute().parent)
    site.storage.folder = site.storage.folder or path.absolute().with_suffix(".state")
    return site
