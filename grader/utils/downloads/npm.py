"""Downloads one tarball from the user's npm registry, without Node.js."""

import ssl
import urllib.request
from collections.abc import Callable
from http.client import HTTPException, InvalidURL

import truststore

from grader.utils.downloads.npmrc import NpmRegistry, find_registry
from grader.utils.errors import GraderError

_TIMEOUT_SECONDS = 60
_MAX_TARBALL_BYTES = 2**28


def download_tarball(name: str, version: str, has_pinned_hash: Callable[[bytes], bool]) -> bytes:
    """Return the tarball of `version` of the package `name`. Raise GraderError unless it passes `has_pinned_hash`."""
    registry = find_registry(name)
    unscoped_name = name.rpartition("/")[2]
    try:
        tarball = _fetch_from_registry(registry, f"{name}/-/{unscoped_name}-{version}.tgz")
        if has_pinned_hash(tarball):
            return tarball
        reason = "the download does not match the pinned hash"
    except InvalidURL, ValueError:  # Their messages may contain a token.
        reason = "the URL or its credential is malformed"
    except (OSError, HTTPException) as error:
        cause = getattr(error, "reason", error)
        if isinstance(cause, ssl.SSLCertVerificationError):
            reason = "its certificate is not trusted. Set npm's `cafile` to the mirror's certificate"
        else:
            reason = str(cause)
    raise GraderError(
        f"Could not download {name} {version} ({registry.url}: {reason}). It is needed only once. "
        "Check your connection, or set another npm registry in NPM_CONFIG_REGISTRY or ~/.npmrc."
    )


def _fetch_from_registry(registry: NpmRegistry, path: str) -> bytes:
    """Return the body of a GET request for `path` in `registry`. Its credential is not sent after a redirect."""
    context = truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # python.org's macOS build has no certificate store.
    if registry.ca_file:
        try:
            context.load_verify_locations(registry.ca_file)
        except OSError:
            raise OSError(f"the certificates in {registry.ca_file} cannot be read") from None
    request = urllib.request.Request(f"{registry.url}/{path}")
    if registry.authorization:
        request.add_unredirected_header("Authorization", registry.authorization)
    with urllib.request.urlopen(request, timeout=_TIMEOUT_SECONDS, context=context) as response:
        return bytes(response.read(_MAX_TARBALL_BYTES))
