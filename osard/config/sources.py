"""One class for each kind of source. The key that names its input tells them apart."""

import ipaddress
import re
from collections.abc import Iterable, Mapping
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    SecretStr,
    SerializeAsAny,
    ValidationInfo,
    field_validator,
    model_validator,
)

from osard.config.detection import Labels, VadConfig
from osard.config.validation import Place, Strict, Text, refuse_unknown_keys

STREAM_SCHEMES = ("rtsp", "rtsps", "http", "https")
SampleFormat = Literal["s16le", "s16be", "s32le", "f32le", "mulaw", "alaw"]
Rate = Annotated[int, Field(ge=8000, le=192_000)]
Channels = Annotated[int, Field(ge=1, le=256)]


def without_card_number(device: str) -> str:
    return device.partition(" (hw:")[0]


class SourceConfig(Strict):
    channel: int | None = Field(None, ge=1, le=256)
    vad: VadConfig = VadConfig.model_construct()
    listen: tuple[str, ...] | None = None
    labels: Labels = {}

    @property
    def capture(self) -> dict[str, Any]:
        """The keys whose change means opening the input again."""
        return self.model_dump(exclude={"vad", "listen", "labels"})


class MicrophoneConfig(SourceConfig):
    device: Text
    _has_twin: bool = False

    @property
    def has_twin(self) -> bool:
        """Whether another source names an input of the same make, by another card number."""
        return self._has_twin

    def note_twins(self, sources: Iterable[SourceConfig]) -> None:
        make = without_card_number(self.device)
        self._has_twin = any(
            isinstance(other, MicrophoneConfig)
            and other.device != self.device
            and without_card_number(other.device) == make
            for other in sources
        )


class StreamConfig(SourceConfig):
    url: SecretStr
    ca_file: Place | None = None
    verify: bool = True

    @field_validator("url")
    @classmethod
    def _is_a_stream(cls, url: SecretStr) -> SecretStr:
        try:
            parts = urlsplit(url.get_secret_value())
            usable = parts.scheme in STREAM_SCHEMES and parts.hostname and parts.port != 0
        except ValueError:
            usable = False
        if (
            not usable
            or "@" in parts.path + parts.fragment
            or not url.get_secret_value().isprintable()
        ):
            raise ValueError(
                f"not a stream address: write scheme://user:password@host:port/path with one of "
                f"{', '.join(STREAM_SCHEMES)}, and URL-encode / ? # @ in the password or path"
            )
        return url


class FileConfig(SourceConfig):
    file: Place
    speed: float = Field(1, ge=0.01, le=10_000)


class PcmConfig(SourceConfig):
    """Bare samples, which do not say what they are."""

    rate: Rate = 16_000
    channels: Channels = 1
    format: SampleFormat = "s16le"

    @model_validator(mode="after")
    def _has_the_channel(self) -> Self:
        if (self.channel or 1) > self.channels:
            raise ValueError(f"channel {self.channel} of {self.channels}: set 'channels' too")
        return self


class PipeConfig(PcmConfig):
    pipe: Place

    @property
    def is_standard_input(self) -> bool:
        return str(self.pipe) == "-"


def _host_and_port(address: str) -> tuple[str, int]:
    parts = urlsplit(f"//{address}")
    if not parts.port or parts.netloc != address or "@" in address:
        raise ValueError
    return str(ipaddress.ip_address(parts.hostname or "")), parts.port


def _own_address(address: str) -> str:
    try:
        _host_and_port(address)
    except ValueError:
        raise ValueError(
            "write this machine's IP address and a port, as in 192.168.1.10:5004, or "
            "0.0.0.0:5004 for all its addresses"
        ) from None
    return address


OwnAddress = Annotated[str, AfterValidator(_own_address)]


class NetworkConfig(SourceConfig):
    """A microphone that sends to osard."""

    sender: str = Field("", validate_default=True)

    @field_validator("sender")
    @classmethod
    def _is_one_machine(cls, sender: str) -> str:
        try:
            usable = not ipaddress.ip_address(sender).is_unspecified
        except ValueError:
            usable = bool(re.fullmatch(r"([\w-]{1,63}\.){0,8}[a-zA-Z][\w-]{0,62}", sender))
        if not usable:
            raise ValueError(
                "give the microphone's IP address or host name, with no port; only it is heard"
            )
        return sender

    @property
    def transport(self) -> str:
        return "UDP"

    @property
    def address(self) -> tuple[str, int]:
        raise NotImplementedError


class UdpConfig(NetworkConfig, PcmConfig):
    udp: OwnAddress

    @property
    def address(self) -> tuple[str, int]:
        return _host_and_port(self.udp)


class TcpConfig(NetworkConfig, PcmConfig):
    tcp: OwnAddress

    @property
    def transport(self) -> str:
        return "TCP"

    @property
    def address(self) -> tuple[str, int]:
        return _host_and_port(self.tcp)


class RtpConfig(NetworkConfig):
    """What is left out follows from the packets' payload type."""

    rtp: OwnAddress
    rate: Rate | None = None
    channels: Channels | None = None
    format: SampleFormat | None = None

    @property
    def address(self) -> tuple[str, int]:
        return _host_and_port(self.rtp)


def refuse_shared_ports(sources: Mapping[str, SourceConfig]) -> None:
    owners: dict[tuple[str, int], str] = {}
    for name, source in sources.items():
        if isinstance(source, NetworkConfig):
            port = source.address[1]
            if (owner := owners.setdefault((source.transport, port), name)) != name:
                raise ValueError(
                    f"sources.{name}: {owner} has port {port}; give each microphone its own"
                )


KINDS: dict[str, type[SourceConfig]] = {
    "device": MicrophoneConfig,
    "url": StreamConfig,
    "file": FileConfig,
    "pipe": PipeConfig,
    "udp": UdpConfig,
    "tcp": TcpConfig,
    "rtp": RtpConfig,
}


def _of_its_kind(values: Any, info: ValidationInfo) -> Any:
    if not isinstance(values, dict | None):
        return values
    owners: dict[str, list[str]] = {}
    for kind, model in KINDS.items():
        for key in model.model_fields:
            owners.setdefault(key, []).append(kind)
    refuse_unknown_keys(values or {}, owners)
    given = {key: value for key, value in (values or {}).items() if value is not None}
    kinds = [model for kind, model in KINDS.items() if kind in given]
    if len(kinds) != 1:
        raise ValueError("give exactly one of device, url, file, pipe, udp, tcp and rtp")
    for key in given:
        if key not in kinds[0].model_fields:
            kinds_with_it = " or ".join(owners[key])
            raise ValueError(f"'{key}' applies only to a {kinds_with_it} source; remove it")
    return kinds[0].model_validate(given, context=info.context)


AnySource = Annotated[SerializeAsAny[SourceConfig], BeforeValidator(_of_its_kind)]
