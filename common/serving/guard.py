"""Who may call the service."""

import hmac
import ipaddress
from collections.abc import Mapping

from newsjax.common.errors import UserError
from newsjax.common.serving.service import Refused

TOKEN = "NEWSJAX_TOKEN"  # a variable of the environment, since anyone can read a command line
_SHORTEST = 16


def check_address(host: str, token: str) -> None:
    if token and len(token) < _SHORTEST:
        raise UserError(f"{TOKEN} must have at least {_SHORTEST} characters. `openssl rand -hex 16` makes one.")
    if not token and not _is_loopback(host):
        raise UserError(f"--host={host} can be reached from other machines, so it needs a token. Set {TOKEN} to one.")


def check_caller(headers: Mapping[str, str], token: str) -> None:
    """Without a token, a web page in a browser on this machine must not be able to call it either."""
    if token:
        scheme, _, given = headers.get("authorization", "").partition(" ")
        if scheme.lower() != "bearer" or not hmac.compare_digest(given.encode("latin-1"), token.encode()):
            raise Refused(401, "Send the header `Authorization: Bearer TOKEN`.")
        return
    host = headers.get("host", "localhost")
    if not _is_loopback(host.rpartition(":")[0] if host.rpartition(":")[2].isdecimal() else host):
        raise Refused(403, f"Without a token, the header Host must be localhost. Behind a proxy, set {TOKEN}.")
    if headers.get("origin", f"http://{host}") != f"http://{host}":
        raise Refused(403, f"Without a token, other sites' pages may not call the service. Set {TOKEN}.")


def _is_loopback(host: str) -> bool:
    if host in ("localhost", "127.0.0.1"):
        return True
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return False
