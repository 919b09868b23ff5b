"""A client for an OpenAI-compatible chat endpoint. It uses no proxy and follows no redirect."""

import ipaddress
import re
from collections.abc import Sequence
from typing import Any

import urllib3

from anchored_nmt.errors import AnchoredError

PARALLEL_REQUESTS = 4
_MAX_REPLY_TOKENS = 2_048  # Tokens.
_TIMEOUT = urllib3.Timeout(connect=30, read=600)
_RETRIES = urllib3.Retry(
    total=5,
    connect=0,
    read=1,
    other=0,
    status_forcelist=(408, 429, 500, 502, 503, 504),
    allowed_methods=None,
    backoff_factor=0.5,
    raise_on_status=False,
    retry_after_max=60,
)
_ADDRESS_HINT = "check the address, which usually ends in /v1"

Message = dict[str, str]


class MalformedReplyError(Exception):
    """The reply does not have the requested format. A retry may succeed."""


class Endpoint:
    def __init__(self, url: str, model: str | None = None, key: str | None = None) -> None:
        """`model` may be left out if the server lists just one."""
        address = _parse_url(url)
        self.url, self._key = address.url.rstrip("/").removesuffix("/chat/completions"), key
        if key is not None:
            _check_key(key, address)
        headers = {"User-Agent": "anchored-nmt"} | ({"Authorization": f"Bearer {key}"} if key else {})
        self._pool = urllib3.PoolManager(headers=headers, maxsize=PARALLEL_REQUESTS, timeout=_TIMEOUT)
        self._rejected_options: set[str] = set()
        response = self._send_request("GET", "models")
        model_names = _parse_model_names(response)
        if not model and len(model_names) != 1:  # Not every server or API key allows listing models.
            if response.status == 401 or 300 <= response.status < 400:
                raise self._build_error(response)
            available = self.quote_text(", ".join(model_names)) if model_names else f"none, so also {_ADDRESS_HINT}"
            raise AnchoredError(f"{self.url}: name its model with --gemba-model NAME; it lists {available}")
        self.model = model or model_names[0]
        # A single-model server may ignore the requested name, and later serve a different model.
        self.served_model = model_names[0] if len(model_names) == 1 else self.model

    def request_reply(self, messages: Sequence[Message], temperature: float) -> str:
        """Return the reply's text, or raise MalformedReplyError if it is truncated or missing."""
        response = self._request_completion(messages, {"temperature": temperature, "max_tokens": _MAX_REPLY_TOKENS})
        if response.status != 200:
            raise self._build_error(response)
        match _parse_json(response):
            case {"choices": [{"finish_reason": str(reason)}]} if reason != "stop":
                raise MalformedReplyError(f"the reply was cut short, for the reason {self.quote_text(reason)}")
            case {"choices": [{"message": {"content": str(text)}}]}:
                return text
        raise MalformedReplyError(
            f"the reply holds no chat message: {self.quote_text(response.data.decode(errors='replace'))}"
        )

    def quote_text(self, text: str) -> str:
        """Escape and truncate the server's `text` for printing, with the API key redacted."""
        text = text.replace(self._key, "[key]") if self._key else text
        return repr(text[:200] + "…" * (len(text) > 200))

    def _request_completion(self, messages: Sequence[Message], options: dict[str, float]) -> urllib3.BaseHTTPResponse:
        """OpenAI's reasoning models reject some `options` by name; the request is then retried without them."""
        options = {name: value for name, value in options.items() if name not in self._rejected_options}
        response = self._send_request(
            "POST", "chat/completions", {"model": self.model, "messages": messages, **options}
        )
        match response.status, _parse_json(response):
            case 400, {"error": {"param": str(name)}} if name in options:
                self._rejected_options.add(name)
                return self._request_completion(messages, options)
        return response

    def _send_request(self, method: str, path: str, body: object = None) -> urllib3.BaseHTTPResponse:
        try:
            return self._pool.request(method, f"{self.url}/{path}", json=body, retries=_RETRIES, redirect=False)
        except urllib3.exceptions.HTTPError as error:
            cause = re.sub(r"^\S+\(host=.*?\): ", "", str(getattr(error, "reason", error)))
            raise AnchoredError(
                f"{self.url}: no answer ({self.quote_text(cause)}); check that the server is up"
            ) from None

    def _build_error(self, response: urllib3.BaseHTTPResponse) -> AnchoredError:
        if 300 <= response.status < 400:
            target = self.quote_text(response.headers.get("Location", ""))
            cause = f"it redirects to {target}, which is not followed; give that address if you trust it"
        elif response.status in (401, 403):  # Such a reply may quote a part of the key.
            cause = "it refused the key" if self._key else "it wants a key; give --gemba-key-env VARIABLE"
        else:
            cause = self.quote_text(response.data.decode(errors="replace"))
            cause += f"; {_ADDRESS_HINT}, and the model's name" * (response.status == 404)
        return AnchoredError(f"{self.url}: HTTP {response.status}: {cause}")


def _parse_url(url: str) -> urllib3.util.Url:
    """Error messages omit `url`, which may contain a secret."""
    try:
        address = urllib3.util.parse_url(url.strip())
    except ValueError:
        address = urllib3.util.Url()
    if address.scheme not in ("http", "https") or not address.host:
        raise AnchoredError("--gemba takes the address of a server, such as http://localhost:8080/v1")
    if address.auth or address.query or address.fragment:
        raise AnchoredError("--gemba: leave any password and query out of the address; --gemba-key-env gives a key")
    return address


def _check_key(key: str, address: urllib3.util.Url) -> None:
    if not re.fullmatch(r"[!-~]+", key):
        raise AnchoredError("--gemba-key-env takes the name of an environment variable that holds a key and no more")
    if address.scheme == "http" and not _is_loopback(address.host or ""):
        raise AnchoredError(f"{address.url}: the key would cross the network unencrypted; use https or an SSH tunnel")


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host == "localhost"


def _parse_model_names(response: urllib3.BaseHTTPResponse) -> list[str]:
    match _parse_json(response):
        case {"data": list(models)}:
            return [str(model["id"]) for model in models if isinstance(model, dict) and "id" in model]
    return []


def _parse_json(response: urllib3.BaseHTTPResponse) -> Any:
    try:
        return response.json()
    except ValueError:
        return None
