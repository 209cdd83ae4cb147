"""The check before every request: who may reach what."""

import hmac
import ipaddress
from urllib.parse import urlsplit

from flask import abort, request

from osard.config.schema import ConsoleConfig
from osard.console.links import ClipLinks
from osard.errors import UserError

# All that the read-only token, or another machine, may reach.
MONITORING = ("show_metrics", "health")


def visitor() -> ipaddress.IPv4Address | ipaddress.IPv6Address:
    return ipaddress.ip_address(request.remote_addr or "")


def guard(settings: ConsoleConfig, token: str, metrics_token: str, links: ClipLinks | None) -> None:
    if links and request.endpoint == "linked_clip" and "signature" in request.args:
        # A phone has no token, and may be anywhere. The signature is its right to this one clip.
        event_id = (request.view_args or {})["name"]
        try:
            links.check(event_id, request.args.get("expires", ""), request.args["signature"])
        except UserError as error:
            abort(403, str(error))
        return
    if visitor() == settings.ingress_from:
        # Home Assistant has checked who this is, by a cookie. So a change still needs the token,
        # which only the page itself can read.
        if request.method not in ("GET", "HEAD"):
            _require_one_of([token])
        return
    monitoring = request.endpoint in MONITORING
    public = [urlsplit(url) for url in settings.public_urls]
    if visitor().is_loopback or any(visitor() in network for network in settings.allow_from):
        names = {"localhost", "127.0.0.1", "::1", settings.host, *(url.hostname for url in public)}
        if urlsplit(f"//{request.host}").hostname not in names:
            abort(
                403, "this host name is not the console's; add its address to console.public_urls"
            )
    elif not monitoring:
        abort(403, "the console answers on loopback only; use an SSH tunnel or a TLS proxy")
    origins = {f"http://{request.host}", *(f"{url.scheme}://{url.netloc}" for url in public)}
    if request.origin is not None and request.origin not in origins:
        abort(403, "requests from other pages are refused")
    _require_one_of([token] + [metrics_token] * monitoring)


def _require_one_of(tokens: list[str]) -> None:
    given = request.args.get("token") or request.headers.get("Authorization", "").removeprefix(
        "Bearer "
    )
    if not any(hmac.compare_digest(given.encode(), known.encode()) for known in tokens):
        abort(401, "this needs the token; `osard console` prints the link")
