"""Trusting a broker's or a camera's certificate."""

import ssl
from pathlib import Path

# OpenSSL's X509_V_ERR_ codes.
OUT_OF_DATE, OTHER_NAME = (9, 10), (62, 64)


def client_context(ca_file: Path | None) -> ssl.SSLContext:
    context = ssl.create_default_context(cafile=ca_file)
    if ca_file:
        # From Python 3.13 the default demands extensions that `openssl req -x509` leaves out.
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    return context


def distrust(error: ssl.SSLCertVerificationError, ca_key: str) -> str:
    if error.verify_code in OUT_OF_DATE:
        remedy = "check this box's clock, or renew the certificate"
    elif error.verify_code in OTHER_NAME:
        remedy = "connect by a name that is in the certificate"
    else:
        remedy = f"name its issuer in {ca_key}"
    return f"has an untrusted certificate ({error.verify_message}); {remedy}"
