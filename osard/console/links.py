"""Links that play one event's clip for a while, and open nothing else."""

import base64
import hmac
import time
from dataclasses import dataclass, field

from osard.errors import UserError


@dataclass(frozen=True)
class ClipLinks:
    root: str
    lifetime_seconds: float
    key: str = field(repr=False)

    def link(self, event_id: str) -> str:
        expires = str(int(time.time() + self.lifetime_seconds))
        signature = self._signature(event_id, expires)
        return (
            f"{self.root.rstrip('/')}/clip/{event_id}.wav?expires={expires}&signature={signature}"
        )

    def check(self, event_id: str, expires: str, signature: str) -> None:
        if not hmac.compare_digest(signature.encode(), self._signature(event_id, expires).encode()):
            raise UserError("this link is not valid; open it exactly as the alert gave it")
        if int(expires) < time.time():
            raise UserError("this link has expired; the console's History may still have the clip")

    def _signature(self, event_id: str, expires: str) -> str:
        digest = hmac.digest(self.key.encode(), f"{event_id}/{expires}".encode(), "sha256")
        return base64.urlsafe_b64encode(digest).rstrip(b"=").decode()
