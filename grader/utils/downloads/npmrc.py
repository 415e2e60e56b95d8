"""Reads the user's npm registry settings. A project's .npmrc is ignored: in CI, it would be a learner's file."""

import base64
import os
import re
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

_PUBLIC_REGISTRY = "https://registry.npmjs.org/"
_VARIABLE_PREFIX = "npm_config_"


class NpmRegistry(NamedTuple):
    url: str  # Without credentials, so that it can be shown, and without a trailing slash.
    authorization: str  # The value of the Authorization header, or "".
    ca_file: str  # A file of certificate authorities to trust in addition to the system's, or "".


def find_registry(package: str) -> NpmRegistry:
    """Return the registry that is configured for the scope of `package`, or else the default one."""
    settings = _read_npm_settings()
    scope = package.partition("/")[0]
    configured_url = settings.get(f"{scope}:registry") or settings.get("registry") or _PUBLIC_REGISTRY
    url, credentials = _split_credentials(configured_url.rstrip("/"))
    if credentials:
        authorization = f"Basic {base64.b64encode(credentials.encode()).decode()}"
    else:
        authorization = _find_authorization_header(settings, url)
    return NpmRegistry(url, authorization, os.path.expanduser(settings.get("cafile", "")))


def _split_credentials(url: str) -> tuple[str, str]:
    """Return `url` without its "user:password@", and those credentials, percent-decoded."""
    # Split at the last @, because a password that is not percent-encoded may contain any character.
    prefix, _, address = url.rpartition("@")
    scheme_match = re.match(r"\w+://", prefix)
    scheme = scheme_match[0] if scheme_match else ""
    return scheme + address, unquote(prefix.removeprefix(scheme))


def _find_authorization_header(settings: dict[str, str], url: str) -> str:
    """Return the header for the credential in `settings` that is keyed by `url` or a parent path of it, or ""."""
    address = url.partition(":")[2]
    while address.strip("/"):
        for field, scheme in (("_authToken", "Bearer"), ("_auth", "Basic")):
            credential = settings.get(f"{address}/:{field}") or settings.get(f"{address}:{field}")
            if credential:
                return f"{scheme} {credential}"
        address = address.rpartition("/")[0]
    return ""


def _read_npm_settings() -> dict[str, str]:
    """Return the settings of the user's .npmrc, overridden by the `npm_config_*` environment variables."""
    environment_settings = {
        name.lower().removeprefix(_VARIABLE_PREFIX): value
        for name, value in os.environ.items()
        if name.lower().startswith(_VARIABLE_PREFIX) and value
    }
    try:
        path = Path(os.path.expanduser(environment_settings.get("userconfig", "~/.npmrc")))
        text = path.read_text(encoding="utf-8-sig", errors="replace")
    except OSError:
        text = ""
    text = re.sub(r"\$\{(\w+)\??\}", lambda match: os.environ.get(match[1], ""), text)  # Expand ${NAME}.
    assignments = re.findall(r"""^[ \t]*([^\s#;=]+)[ \t]*=[ \t]*["']?([^"'#;\n]*)""", text, re.MULTILINE)
    return {name: value.strip() for name, value in assignments} | environment_settings
