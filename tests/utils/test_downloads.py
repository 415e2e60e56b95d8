"""Downloads from npm registries and pip indexes, each of which is a loopback server that the test starts."""

import base64
import hashlib
import io
import os
import shutil
import ssl
import subprocess
import sys
import tarfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from grader.utils.downloads import load_npm_package, load_pypi_wheel
from grader.utils.errors import GraderError
from tests.support import make_zip, write_file

WHEEL_NAME = "my_lib-1.0-cp314-cp314-pyemscripten_2026_0_wasm32.whl"  # Not for this machine, like the real one.
WHEEL = make_zip(
    {
        "my_lib-1.0.dist-info/METADATA": "Metadata-Version: 2.1\nName: my_lib\nVersion: 1.0\n",
        "my_lib-1.0.dist-info/WHEEL": "Wheel-Version: 1.0\n",
    }
)
SHA256 = hashlib.sha256(WHEEL).hexdigest()
PIP_FILE = "pip/pip.ini" if sys.platform == "win32" else ".pip/pip.conf"


def build_tarball(files):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return buffer.getvalue()


def compute_integrity(data):
    return "sha512-" + base64.b64encode(hashlib.sha512(data).digest()).decode()


TARBALL = build_tarball({"package/dist/lib.js": b"code"})


class RegistryHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        server = self.server
        server.requests.append((self.path, self.headers["Authorization"]))
        server.before_reply()
        content = server.files.get(self.path)
        if content is None:
            self.send_error(404)
        elif isinstance(content, str):
            self.send_response(302)
            self.send_header("Location", content)
            self.end_headers()
        else:
            self.send_response(200)
            self.send_header("Content-Type", "text/html" if self.path.endswith("/") else "application/octet-stream")
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write(content[: len(content) // 2] if self.path in server.truncated_paths else content)

    def log_message(self, *_):
        pass


@pytest.fixture
def start_server():
    servers = []

    def start(tls=None):
        server = ThreadingHTTPServer(("127.0.0.1", 0), RegistryHandler)
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        server.host = f"127.0.0.1:{server.server_port}"
        server.url = f"{'https' if tls else 'http'}://{server.host}"
        server.requests = []
        server.truncated_paths = ()
        server.before_reply = lambda: None
        server.files = {
            "/lib/-/lib-1.0.tgz": TARBALL,
            "/@scope/lib/-/lib-1.0.tgz": TARBALL,
            "/simple/my-lib/": f'<a href="../../f/{WHEEL_NAME}">x</a>'.encode(),
            f"/f/{WHEEL_NAME}": WHEEL,
        }
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        servers.append(server)
        return server

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()


@pytest.fixture
def home(tmp_path, monkeypatch):
    for name in list(os.environ):
        if name.lower().startswith(("pip_", "npm_config_", "xdg_config_")):
            monkeypatch.delenv(name)
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path / "home"))
    monkeypatch.setenv("GRADER_DOWNLOADS", str(tmp_path / "downloads"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    return tmp_path / "home"


@pytest.fixture
def registry(start_server, home):
    """A server that the user's .npmrc and pip configuration both name."""
    server = start_server()
    write_file(home / ".npmrc", f"; mine\nregistry = {server.url}\n")
    write_file(home / PIP_FILE, f"[global]\nindex-url = {server.url}/simple\nextra-index-url =\n")
    return server


def npm_download_succeeds(name="lib"):
    return load_npm_package(name, "1.0", compute_integrity(TARBALL)) == {"dist/lib.js": b"code"}


def pypi_download_succeeds():
    return load_pypi_wheel(WHEEL_NAME, SHA256) == WHEEL


for_npm_and_pypi = pytest.mark.parametrize("download", [npm_download_succeeds, pypi_download_succeeds])
ARCHIVES = ("/lib/-/lib-1.0.tgz", f"/f/{WHEEL_NAME}")


@for_npm_and_pypi
def test_download_is_cached_until_the_cached_file_is_corrupt(registry, tmp_path, download):
    assert download()
    registry.requests.clear()
    assert download()
    assert not registry.requests
    (cached,) = (path for path in (tmp_path / "downloads").rglob("*") if path.is_file())
    cached.write_bytes(b"damaged")
    assert download()


@for_npm_and_pypi
def test_environment_variables_override_config_files(registry, start_server, monkeypatch, download):
    preferred = start_server()
    monkeypatch.setenv("NPM_CONFIG_REGISTRY", preferred.url)
    monkeypatch.setenv("PIP_INDEX_URL", f"{preferred.url}/simple/")
    assert download()
    assert preferred.requests
    assert not registry.requests


@for_npm_and_pypi
def test_working_directory_config_is_ignored(registry, start_server, tmp_path, monkeypatch, download):
    learner_server = start_server()
    write_file(tmp_path / "work" / ".npmrc", f"registry={learner_server.url}\n")
    for name in ("pip.conf", "pip.ini", "setup.cfg"):
        write_file(tmp_path / "work" / name, f"[global]\nindex-url = {learner_server.url}/simple\n")
    write_file(tmp_path / "work" / "pip.py", "raise SystemExit(1)")
    monkeypatch.chdir(tmp_path / "work")
    assert download()
    assert not learner_server.requests


@for_npm_and_pypi
def test_hash_mismatch_is_rejected_and_not_cached(registry, tmp_path, download):
    registry.files |= dict.fromkeys(ARCHIVES, build_tarball({"package/dist/lib.js": b"other"}))
    with pytest.raises(GraderError, match="pinned hash"):
        download()
    assert not (tmp_path / "downloads").exists()


@for_npm_and_pypi
def test_interrupted_download_can_be_retried(registry, download):
    registry.truncated_paths = ARCHIVES
    with pytest.raises(GraderError, match="pinned hash"):
        download()
    registry.truncated_paths = ()
    assert download()


@for_npm_and_pypi
def test_error_gives_advice_and_hides_password(registry, monkeypatch, download):
    registry.files.clear()
    for name in ("NPM_CONFIG_REGISTRY", "PIP_INDEX_URL"):
        monkeypatch.setenv(name, f"http://me:s%40cret@{registry.host}")
    with pytest.raises(GraderError, match=r"Not Found.*NPM_CONFIG_REGISTRY|PIP_INDEX_URL.*pip download") as raised:
        download()
    assert "cret" not in str(raised.value)
    assert registry.requests[-1][1] == "Basic " + base64.b64encode(b"me:s@cret").decode()


@for_npm_and_pypi
@pytest.mark.parametrize("address", ["http://me:hush/hush@{}", "http://me:hush#hush@{}", "me:hush@{}"])
def test_malformed_url_error_hides_password(registry, monkeypatch, download, address):
    registry.files.clear()
    for name in ("NPM_CONFIG_REGISTRY", "PIP_INDEX_URL"):
        monkeypatch.setenv(name, address.format(registry.host))
    with pytest.raises(GraderError, match="Check your connection") as raised:
        download()
    assert "hush" not in str(raised.value)


def test_missing_ca_file_is_named_in_error(registry, tmp_path, monkeypatch):
    monkeypatch.setenv("NPM_CONFIG_CAFILE", str(tmp_path / "moved.pem"))
    with pytest.raises(GraderError, match=r"certificates in .*moved\.pem"):
        npm_download_succeeds()


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl")
def test_tls_registry_requires_its_certificate(start_server, home, tmp_path, monkeypatch):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    command = "openssl req -x509 -newkey rsa:2048 -nodes -days 2 -subj /CN=mirror -addext subjectAltName=IP:127.0.0.1"
    command += " -addext extendedKeyUsage=serverAuth -addext basicConstraints=CA:TRUE"
    settings = write_file(tmp_path / "openssl.cnf", "[req]\ndistinguished_name = req\n")  # Not every system has one.
    subprocess.run([*command.split(), "-config", settings, "-keyout", key, "-out", certificate], check=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    monkeypatch.setenv("NPM_CONFIG_REGISTRY", start_server(tls).url)
    with pytest.raises(GraderError, match="certificate is not trusted"):
        npm_download_succeeds()
    monkeypatch.setenv("NPM_CONFIG_CAFILE", str(certificate))
    assert npm_download_succeeds()


def test_pip_install_constraints_are_ignored(registry, tmp_path, monkeypatch):
    monkeypatch.setenv("PIP_CONSTRAINT", str(write_file(tmp_path / "constraints.txt", "my-lib<1")))
    monkeypatch.setenv("PIP_NO_BINARY", ":all:")
    assert pypi_download_succeeds()


@for_npm_and_pypi
def test_unwritable_downloads_directory_is_reported(registry, tmp_path, download):
    write_file(tmp_path / "downloads", "a file")
    with pytest.raises(GraderError, match="GRADER_DOWNLOADS"):
        download()


def test_scoped_registry_token_is_not_sent_after_redirect(registry, start_server, home, monkeypatch):
    private, storage = start_server(), start_server()
    private.files["/npm/@scope/lib/-/lib-1.0.tgz"] = f"{storage.url}/lib/-/lib-1.0.tgz"
    monkeypatch.setenv("MY_TOKEN", "abc")
    lines = [
        f"registry={registry.url}",
        f'@scope:registry="{private.url}/npm"',
        f"//{private.host}/:_authToken=${{MY_TOKEN}}",
    ]
    write_file(home / ".npmrc", "\r\n".join(lines))
    assert npm_download_succeeds("@scope/lib")
    assert npm_download_succeeds()
    assert [server.requests[0][1] for server in (private, storage, registry)] == ["Bearer abc", None, None]


def test_extra_index_password_is_not_sent_to_other_hosts(registry, start_server, monkeypatch):
    extra, storage = start_server(), start_server()
    registry.files.clear()
    extra.files["/simple/my-lib/"] = f'<a href="{storage.url}/f/{WHEEL_NAME}">x</a>'.encode()
    monkeypatch.setenv("PIP_EXTRA_INDEX_URL", f"http://me:secret@{extra.host}/simple")
    assert pypi_download_succeeds()
    assert [bool(server.requests[0][1]) for server in (extra, storage)] == [True, False]


def test_concurrent_processes_download_safely(registry, tmp_path):
    registry.before_reply = threading.Barrier(2, timeout=60).wait
    script = (
        "from grader.utils.downloads import *; "
        f"load_npm_package('lib', '1.0', {compute_integrity(TARBALL)!r}); load_pypi_wheel({WHEEL_NAME!r}, {SHA256!r})"
    )
    graders = [subprocess.Popen([sys.executable, "-c", script]) for _ in range(2)]
    assert [grader.wait() for grader in graders] == [0, 0]
    cached = sorted(path.name for path in (tmp_path / "downloads").rglob("*") if path.is_file())
    assert cached == ["lib-1.0.tgz", WHEEL_NAME]
