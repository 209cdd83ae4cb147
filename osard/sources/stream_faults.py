"""Why a stream does not open. PyAV's errors hold the URL with its password, so none is passed on."""

import errno
import socket
import ssl
from typing import Any

from osard.config.sources import StreamConfig
from osard.errors import UserError
from osard.sources.connection import LoginRefusedError
from osard.tls import client_context, distrust


class NoAudioFlowError(UserError):
    """The camera is there, and might answer to another way of asking."""


def explain(av: Any, error: Any, place: str) -> UserError:
    if isinstance(error, av.HTTPUnauthorizedError | av.HTTPForbiddenError):
        return LoginRefusedError(
            f"{place} refused the user name or password; to spare the account a lockout it is "
            "tried again only rarely, or on a reload"
        )
    if isinstance(error, av.HTTPNotFoundError):
        return UserError(f"{place} has no stream at that path; check the URL")
    if error.errno in (errno.ECONNREFUSED, errno.EHOSTUNREACH, errno.ENETUNREACH, errno.EIO):
        return UserError(f"{place} is unreachable: {error.strerror}; check the host name and port")
    if isinstance(error, av.HTTPBadRequestError):
        reason = "has no stream at that path; check the URL"
    elif isinstance(error, av.HTTPServerError):  # FFmpeg's word when there is no track to ask for
        reason = "has no audio in this stream, or cannot serve it; turn audio on in its settings"
    elif isinstance(error, av.ExitError | TimeoutError):
        reason = "sent nothing for too long"
    else:
        reason = f"gave no usable audio: {error.strerror}"
    return NoAudioFlowError(f"{place} {reason}")


def tls_options(config: StreamConfig, address: tuple[str, int], seconds: float) -> dict[str, str]:
    """FFmpeg reports a bad certificate as a plain I/O error, so this asks first for the reason."""
    if not config.verify:
        return {"tls_verify": "0"}
    place = "{}:{}".format(*address)
    try:
        context = client_context(config.ca_file)
    except OSError as error:
        raise UserError(f"cannot use ca_file {config.ca_file}: {error.strerror}") from None
    try:
        with socket.create_connection(address, seconds) as connection:
            context.wrap_socket(connection, server_hostname=address[0]).close()
    except ssl.SSLCertVerificationError as error:
        raise UserError(f"{place} {distrust(error, 'ca_file')}") from None
    except OSError as error:
        raise UserError(f"{place} is unreachable: {error.strerror or 'no answer'}") from None
    return {
        "tls_verify": "1",
        "ca_file": str(config.ca_file or ssl.get_default_verify_paths().cafile),
    }
