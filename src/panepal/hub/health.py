"""The container's health check: `python -m panepal.hub.health` fails unless the hub answers."""

import ssl
import sys
from contextlib import closing, suppress
from http.client import HTTPConnection, HTTPException, HTTPSConnection

from panepal.hub.urls import DEFAULT_PORT

_SECONDS = 4


def is_healthy(port: int) -> bool:
    # The certificate is for the hub's public name, and this request carries no secret.
    any_certificate = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    any_certificate.check_hostname = False
    any_certificate.verify_mode = ssl.CERT_NONE
    # Plain HTTP comes first, since a hub without TLS would log a handshake as a bad request.
    for connection in (
        HTTPConnection("127.0.0.1", port, timeout=_SECONDS),
        HTTPSConnection("127.0.0.1", port, timeout=_SECONDS, context=any_certificate),
    ):
        with suppress(OSError, HTTPException), closing(connection):
            connection.request("GET", "/health")
            return connection.getresponse().status == 200
    return False


if __name__ == "__main__" and not is_healthy(DEFAULT_PORT):
    sys.exit(f"The hub does not answer on port {DEFAULT_PORT}. See the container's log.")
