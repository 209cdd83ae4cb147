"""One class for each kind of source. The key that names its input tells them apart."""

from collections.abc import Iterable
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import (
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


class PipeConfig(SourceConfig):
    pipe: Place
    rate: int = Field(16_000, ge=8000, le=192_000)
    channels: int = Field(1, ge=1, le=256)
    format: Literal["s16le", "s32le", "f32le"] = "s16le"

    @model_validator(mode="after")
    def _has_the_channel(self) -> Self:
        if (self.channel or 1) > self.channels:
            raise ValueError(f"channel {self.channel} of {self.channels}: set 'channels' too")
        return self

    @property
    def is_standard_input(self) -> bool:
        return str(self.pipe) == "-"


KINDS: dict[str, type[SourceConfig]] = {
    "device": MicrophoneConfig,
    "url": StreamConfig,
    "file": FileConfig,
    "pipe": PipeConfig,
}


def _of_its_kind(values: Any, info: ValidationInfo) -> Any:
    if not isinstance(values, dict | None):
        return values
    owners = {key: kind for kind, model in KINDS.items() for key in model.model_fields}
    refuse_unknown_keys(values or {}, owners)
    given = {key: value for key, value in (values or {}).items() if value is not None}
    kinds = [model for kind, model in KINDS.items() if kind in given]
    if len(kinds) != 1:
        raise ValueError("give exactly one of device, url, file and pipe")
    for key in given:
        if key not in kinds[0].model_fields:
            raise ValueError(f"'{key}' applies only to a {owners[key]} source; remove it")
    return kinds[0].model_validate(given, context=info.context)


AnySource = Annotated[SerializeAsAny[SourceConfig], BeforeValidator(_of_its_kind)]
