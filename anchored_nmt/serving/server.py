"""The Flask application and its listening socket."""

import errno
import logging
import mimetypes
import socket
from pathlib import Path
from urllib.parse import quote

import waitress
from flask import Flask, Response, jsonify
from werkzeug.exceptions import HTTPException

from anchored_nmt.errors import AnchoredError
from anchored_nmt.fileio.files import resolve_text_codec
from anchored_nmt.serving.access import Access, add_security_headers
from anchored_nmt.serving.libretranslate import create_libretranslate_blueprint
from anchored_nmt.serving.model import Model
from anchored_nmt.serving.page import MAX_UPLOAD_BYTES, create_page_blueprint
from anchored_nmt.serving.parameters import MAX_BYTES

_THREADS = 32  # Most of them only wait for the model. With few, a save would queue behind translations.


class Server:
    def __init__(
        self, run: Path, host: str, port: int, token: str | None, device: str, encoding: str, engine: str | None
    ) -> None:
        """Bind the socket, then load and warm up the model."""
        resolve_text_codec(encoding)
        listener = _create_listener(host, port)
        address, port = listener.getsockname()[:2]
        access = Access.from_address(host, address, token)
        self._model = Model(run, device, engine)
        logging.getLogger("waitress.queue").setLevel(logging.ERROR)  # It warns of each request that waits.
        self._server = waitress.create_server(
            create_app(self._model, access, encoding),
            sockets=[listener],
            threads=_THREADS,
            max_request_body_size=MAX_UPLOAD_BYTES,
        )
        name = socket.gethostname() if address in ("0.0.0.0", "::") else f"[{host}]" if ":" in host else host
        # A browser never sends the URL fragment.
        self.url = f"http://{name}:{port}/" + (f"#token={quote(access.token, safe='')}" if access.token else "")

    def run(self) -> None:
        """Serve until interrupted."""
        self._server.run()

    def close(self) -> None:
        self._model.close()


def create_app(model: Model, access: Access, encoding: str = "utf-8") -> Flask:
    # On Windows the registry may map .js to text/plain, and browsers refuse a module of that type.
    mimetypes.add_type("text/javascript", ".js")
    app = Flask(__name__)
    app.config.update(MAX_CONTENT_LENGTH=MAX_BYTES, MAX_FORM_MEMORY_SIZE=None)
    app.before_request(access.check_request)
    app.after_request(add_security_headers)
    app.register_blueprint(create_page_blueprint(model, encoding))
    app.register_blueprint(create_libretranslate_blueprint(model))
    for error_type in HTTPException, AnchoredError:
        app.register_error_handler(error_type, _handle_error)
    return app


def _handle_error(error: Exception) -> tuple[Response, int]:
    if isinstance(error, HTTPException):
        return jsonify({"error": error.description}), error.code or 500
    return jsonify({"error": str(error)}), 400


def _create_listener(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        if error.errno in (errno.EADDRINUSE, errno.EACCES):
            raise AnchoredError(f"--port {port}: in use or reserved; choose another, or 0 for any") from error
        raise AnchoredError(f"--host {host}: not an address of this computer; check it, or leave it out") from error
