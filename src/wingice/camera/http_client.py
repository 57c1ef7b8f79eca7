"""HTTP access to a camera: authentication, redirects, TLS and bounded reads."""

import os
import re
import ssl
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import httpx

from wingice.domain.limits import MAX_IMAGE_BYTES
from wingice.errors import SetupError, Unavailable

_MAX_REDIRECTS = 8
_NAME_MISMATCH_CODES = {62, 64}  # X509_V_ERR_HOSTNAME_MISMATCH, X509_V_ERR_IP_ADDRESS_MISMATCH
_PEM_CERTIFICATE = re.compile(rb"-----BEGIN CERTIFICATE-----.*?-----END CERTIFICATE-----", re.DOTALL)


class CameraHttpClient:
    """Credentials in `address` are sent only when challenged, to that host, and never without its TLS."""

    def __init__(self, address: str, ca_file: Path | None, timeout_s: float) -> None:
        url = httpx.URL(address)
        self.url, self.timeout_s = url.copy_with(userinfo=b""), timeout_s
        self._credentials = (url.username, url.password) if url.userinfo else None
        self._auth: httpx.Auth | None = None
        self._ca_file = ca_file or (Path(name) if (name := os.environ.get("SSL_CERT_FILE")) else None)
        self._client: httpx.Client | None = None
        self._ssl_context = httpx.create_ssl_context()
        # Cameras' certificates often lack the extensions that strict validation requires.
        self._ssl_context.verify_flags &= ~ssl.VERIFY_X509_STRICT
        if ca_file:
            try:
                self._ssl_context.load_verify_locations(ca_file)
            except OSError:
                raise SetupError(f"ca_file {ca_file} is not a readable PEM certificate file.") from None

    def close(self) -> None:
        """Close open connections. The next request opens a new one."""
        if self._client:
            self._client.close()
        self._client = None

    @contextmanager
    def open(self, url: httpx.URL) -> Iterator[httpx.Response]:
        """Yield the successful response to `url`, after redirects, with its body unread."""
        for _ in range(_MAX_REDIRECTS + 1):
            response = self._send_authenticated(url)
            try:
                if response.is_success:
                    yield response
                    return
            finally:
                response.close()
            if not response.has_redirect_location:
                remedy = " Check the user name and password in source." if response.status_code == 401 else ""
                reason = httpx.codes.get_reason_phrase(response.status_code)
                raise Unavailable(f"The source responded {response.status_code} {reason}.{remedy}")
            url = url.join(response.headers["location"])
            if url.scheme not in {"http", "https"}:
                raise Unavailable(f"The source redirects to a {url.scheme} URL. Set source to that URL.")
        raise Unavailable(f"The source redirected more than {_MAX_REDIRECTS} times.")

    def read_body(self, chunks: Iterable[bytes]) -> bytes:
        body, deadline_s = bytearray(), time.monotonic() + self.timeout_s
        for chunk in chunks:
            body += chunk
            if len(body) > MAX_IMAGE_BYTES or time.monotonic() > deadline_s:
                raise Unavailable(
                    f"The source's response exceeded {MAX_IMAGE_BYTES // 2**20} MiB or {self.timeout_s:g} s."
                )
        return bytes(body)

    def _send_authenticated(self, url: httpx.URL) -> httpx.Response:
        is_trusted = url.host == self.url.host and (url.scheme == "https" or self.url.scheme == "http")
        response = self._send(url, self._auth if is_trusted else None)
        if response.status_code == 401 and is_trusted and self._credentials:
            is_digest = "digest" in response.headers.get("www-authenticate", "").lower()
            auth_class = httpx.DigestAuth if is_digest else httpx.BasicAuth
            if self._auth is None or (is_digest and isinstance(self._auth, httpx.BasicAuth)):
                response.close()
                self._auth = auth_class(*self._credentials)
                return self._send(url, self._auth)
        return response

    def _send(self, url: httpx.URL, auth: httpx.Auth | None) -> httpx.Response:
        self._client = client = self._client or httpx.Client(
            timeout=self.timeout_s, headers={"cache-control": "no-cache"}, verify=self._ssl_context
        )
        try:
            return client.send(client.build_request("GET", url), auth=auth, stream=True)
        except httpx.ConnectError as error:
            cause: BaseException | None = error
            while cause and not isinstance(cause, ssl.SSLError):
                cause = cause.__cause__ or cause.__context__
            if isinstance(cause, ssl.SSLCertVerificationError):
                if cause.verify_code in _NAME_MISMATCH_CODES and self._pin_certificate(url):
                    return self._send(url, auth)
                raise Unavailable(
                    f"The source's TLS certificate was rejected: {cause.verify_message.rstrip('.')}. "
                    "Set ca_file to its own certificate, or to the CA that issued it for this host name."
                ) from None
            if isinstance(cause, ssl.SSLError):
                raise Unavailable(f"The TLS handshake with the source failed: {cause.reason}.") from None
            raise

    def _pin_certificate(self, url: httpx.URL) -> bool:
        """If the CA file holds the camera's own certificate, trust only that and accept any name in it.

        Factory certificates name the model or serial number, not the address that the camera is given.
        """
        if not self._ca_file or not self._ssl_context.check_hostname:
            return False
        presented = ssl.get_server_certificate((url.host, url.port or 443), timeout=self.timeout_s)
        trusted = {b"".join(pem.split()) for pem in _PEM_CERTIFICATE.findall(self._ca_file.read_bytes())}
        if b"".join(presented.encode().split()) not in trusted:
            return False
        self._ssl_context = ssl.create_default_context(cadata=presented)
        self._ssl_context.check_hostname = False
        self._ssl_context.verify_flags &= ~ssl.VERIFY_X509_STRICT
        self.close()
        return True
