"""Every key of the configuration. docs/configuration.md describes them."""

import re
import socket
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field, IPvAnyAddress, IPvAnyNetwork, SecretStr, model_validator

from osard import limits
from osard.config import places
from osard.config.detection import Labels, VadConfig
from osard.config.document import read_document
from osard.config.sources import (
    AnySource,
    MicrophoneConfig,
    PipeConfig,
    SourceConfig,
    refuse_shared_ports,
)
from osard.config.validation import Name, Place, Strict, Text, validate
from osard.errors import UserError

RESERVED_SOURCES = ("status", "command", "reply", "info")


def _host_alone(host: str) -> str:
    if set(host) & set("/@=") or host.count(":") == 1:
        raise ValueError("give the host name alone; a port or a login has keys of its own")
    return host


def _web_address(url: str) -> str:
    if not re.fullmatch(r"https?://[^/@?#\s]+(/[\w.~-]+)*/?", url):
        raise ValueError("write an address such as https://box.example, with no login or query")
    return url


Host = Annotated[str, Field(pattern=r"^[^\s]+$", max_length=253), AfterValidator(_host_alone)]
WebAddress = Annotated[str, AfterValidator(_web_address)]
Port = Annotated[int, Field(ge=1, le=65_535)]


class MqttConfig(Strict):
    host: Host
    port: Port | None = None
    username: Text | None = None
    password: SecretStr | None = None
    password_file: Place | None = None
    tls: bool = False
    ca_file: Place | None = None
    cert_file: Place | None = None
    key_file: Place | None = None
    commands: bool = False
    discovery: bool = True
    discovery_prefix: Name = "homeassistant"
    max_alert_age_seconds: float = Field(120, ge=1, le=31 * 86_400)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.password and self.password_file:
            raise ValueError("give password or password_file, not both")
        if (self.password or self.password_file) and not self.username:
            raise ValueError("a password needs a username")
        if (self.ca_file or self.cert_file) and not self.tls:
            raise ValueError("certificates are used only with `tls: true`; add it")
        if self.key_file and not self.cert_file:
            raise ValueError("key_file needs cert_file")
        return self

    @property
    def address(self) -> tuple[str, int]:
        return self.host, self.port or (8883 if self.tls else 1883)


class ConsoleConfig(Strict):
    enabled: bool = True
    host: Host = "127.0.0.1"
    port: Port | None = None
    public_urls: tuple[WebAddress, ...] = ()
    allow_from: tuple[IPvAnyNetwork, ...] = ()
    ingress_from: IPvAnyAddress | None = None
    clip_url: WebAddress | None = None
    clip_link_hours: float = Field(24, gt=0, le=31 * 24)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.clip_url and not self.enabled:
            raise ValueError("clip_url: the console serves the clips; remove `enabled: false`")
        if "clip_link_hours" in self.model_fields_set and not self.clip_url:
            raise ValueError("clip_link_hours does nothing without clip_url; add that")
        return self


class JournalConfig(Strict):
    keep_days: float = Field(90, gt=0, le=3650)
    max_events: int = Field(500_000, ge=100, le=50_000_000)


class ClipsConfig(Strict):
    memory_megabytes: float = Field(16, ge=0, le=4096)
    keep: bool = False
    keep_speech: bool = False
    quota_megabytes: float = Field(200, gt=0, le=1_000_000)
    labels: Annotated[tuple[Name, ...], Field(max_length=limits.LABELS)] = ()
    lead_seconds: float = Field(2, ge=0, le=10)
    max_seconds: float = Field(120, ge=12, le=300)  # no less than any other clip

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if "labels" in self.model_fields_set and not self.labels:
            raise ValueError("labels is empty; name some, or remove it to keep every label's clips")
        if not self.labels and (idle := self.model_fields_set & {"lead_seconds", "max_seconds"}):
            raise ValueError(f"{min(idle)} does nothing without labels; name those to keep whole")
        if self.labels and "keep" not in self.model_fields_set:
            raise ValueError("labels does nothing without `keep: true`; add it")
        return self

    def keeps(self, label: str) -> bool:
        return self.keep and (not self.labels or label in self.labels)


class FleetConfig(Strict):
    key_file: Place
    group: Name = "all"


def _host_name() -> str:
    return socket.gethostname().partition(".")[0]


def _default_sources() -> dict[str, SourceConfig]:
    return {"microphone": MicrophoneConfig(device="default")}


class Config(Strict):
    name: Name = Field(default_factory=_host_name)
    state_dir: Place = Field(default_factory=places.default_state_dir)
    model: Place | None = None
    control_socket: Place | None = None
    sources: Annotated[dict[Name, AnySource], Field(min_length=1, max_length=limits.SOURCES)] = (
        Field(default_factory=_default_sources)
    )
    listen: tuple[str, ...] | None = None
    labels: Labels = {}
    vad: VadConfig = VadConfig.model_construct()
    mqtt: MqttConfig | None = None
    console: ConsoleConfig = ConsoleConfig.model_construct()
    journal: JournalConfig = JournalConfig.model_construct()
    clips: ClipsConfig = ClipsConfig.model_construct()
    fleet: FleetConfig | None = None

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if taken := sorted(set(self.sources) & set(RESERVED_SOURCES)):
            raise ValueError(
                f"sources.{taken[0]}: that name is one of osard's own topics; choose another"
            )
        pipes = [source.pipe for source in self.sources.values() if isinstance(source, PipeConfig)]
        if len(pipes) != len(set(pipes)):
            raise ValueError("sources: two sources cannot read the same pipe")
        refuse_shared_ports(self.sources)
        for source in self.sources.values():
            if isinstance(source, MicrophoneConfig):
                source.note_twins(self.sources.values())
        if self.model == self.state_dir:
            raise ValueError("model: use a folder of its own, not the state directory itself")
        if self.fleet and not self.mqtt:
            raise ValueError("fleet: models are pushed over MQTT; add an mqtt section")
        return self

    @property
    def model_dir(self) -> Path:
        return self.model or self.state_dir / "model"

    @property
    def socket_path(self) -> Path:
        return self.control_socket or places.default_socket(self.state_dir)


def load_config(path: Path | None) -> Config:
    if path is None:
        return Config()
    return validate(Config, read_document(path), str(path), path.parent)


def read_secret(path: Path, key: str) -> str:
    try:
        with path.open(encoding="utf-8-sig") as file:
            secret = file.read(10_000).rstrip("\r\n")
    except FileNotFoundError:  # what was written there may be the secret itself
        raise UserError(
            f"{key}: there is no such file; a relative path starts at the configuration's folder"
        ) from None
    except (OSError, UnicodeError) as error:
        reason = error.strerror if isinstance(error, OSError) else "it is not UTF-8 text"
        raise UserError(f"{key}: cannot read {path}: {reason}") from None
    if not secret:
        raise UserError(f"{key}: {path} is empty")
    return secret


def differences(old: Config, new: Config) -> list[str]:
    """One line for each written key that changed. Secrets show as stars."""
    before, after = _flat(old.model_dump()), _flat(new.model_dump())
    lines = [f"sources.{name}: removed" for name in old.sources if name not in new.sources]
    lines += [f"sources.{name}: added" for name in new.sources if name not in old.sources]
    whole = old.sources.keys() ^ new.sources.keys()
    written = _flat(old.model_dump(exclude_unset=True)) | _flat(new.model_dump(exclude_unset=True))
    for key in written:
        if before.get(key) != after.get(key) and not (key[0] == "sources" and key[1] in whole):
            lines.append(
                f"{'.'.join(key)}: {before.get(key, 'unset')} -> {after.get(key, 'unset')}"
            )
    return lines


def _flat(values: Any, path: tuple[str, ...] = ()) -> dict[tuple[str, ...], Any]:
    if not isinstance(values, dict):
        return (
            {} if values is None else {path: list(values) if isinstance(values, tuple) else values}
        )
    return {
        key: leaf
        for name, value in values.items()
        for key, leaf in _flat(value, (*path, name)).items()
    }
