"""The page's HTTP API. The server stores no document, so a restart loses nothing that is on the screen."""

import json

from flask import Blueprint, Response, abort, current_app, jsonify, request

from anchored_nmt.documents import Document
from anchored_nmt.errors import AnchoredError
from anchored_nmt.memory.lookup import MEMORY_ENGINE
from anchored_nmt.serving.model import Model
from anchored_nmt.serving.parameters import get_required_text, validate_text
from anchored_nmt.storage.schema import serialize

MAX_FILE_BYTES, MAX_SEGMENTS, MAX_CHARACTERS = 50_000_000, 5_000, 1_000_000
MAX_UPLOAD_BYTES = MAX_FILE_BYTES + 20 * MAX_CHARACTERS  # With the drafts and their corrections.


def create_page_blueprint(model: Model, encoding: str) -> Blueprint:
    routes = Blueprint("page", __name__)

    @routes.get("/")
    def index() -> Response:
        return current_app.send_static_file("index.html")

    @routes.get("/api/state")
    def state() -> Response:
        learning = model.learner.progress if model.learner else None
        return jsonify(
            {"languages": serialize(model.languages), "learning": serialize(learning), "largest": MAX_FILE_BYTES}
        )

    @routes.post("/api/drafts")
    def drafts() -> Response:
        """For every segment, or only for those whose plain text is `only`."""
        document = _read_upload(encoding)
        if only := request.form.get("only"):
            document.segments = [segment for segment in document.segments if segment.plain == only]
        rows = [
            {
                "source": segment.plain,
                "text": segment.without_codes(draft.text),
                "draft": draft.text,
                "doubts": draft.doubts,
                "remembered": draft.engine == MEMORY_ENGINE,
            }
            for segment, draft in zip(document.segments, document.drafts(model.make_drafts), strict=True)
        ]
        return jsonify({"rows": rows, "notices": document.notices})

    @routes.post("/api/words")
    def words() -> Response:
        return jsonify(
            serialize(
                model.find_alternatives(
                    get_required_text("source"), get_required_text("translation"), get_required_text("to")
                )
            )
        )

    @routes.post("/api/corrections")
    def correct() -> Response:
        model.save_correction(get_required_text("source"), get_required_text("translation"), get_required_text("to"))
        return jsonify({"saved": True})

    @routes.delete("/api/corrections")
    def forget() -> Response:
        if (translation := model.delete_correction(get_required_text("source"), get_required_text("to"))) is None:
            abort(404, "No translation of this whole text is saved. If one of its sentences has one, give that alone.")
        return jsonify({"removed": translation})

    @routes.post("/api/document")
    def download() -> Response:
        """The document with the very translations that the page shows."""
        document = _read_upload(encoding)
        drafts, corrections = (_get_text_list(name, len(document.segments)) for name in ("drafts", "corrections"))
        translations = [
            segment.with_codes(correction, draft) if correction.strip() else draft
            for segment, draft, correction in zip(document.segments, drafts, corrections, strict=True)
        ]
        # Not the document's own type, or a browser might show an HTML file as a page of this site.
        return Response(document.write(translations), mimetype="application/octet-stream")

    @routes.post("/api/learn")
    def learn() -> Response:
        if not model.learner:
            abort(400, "This model remembers corrected sentences, but cannot learn their words here")
        model.learner.start()
        return state()

    return routes


def _read_upload(encoding: str) -> Document:
    request.max_content_length = MAX_UPLOAD_BYTES
    if not (file := request.files.get("file")):
        abort(400, "Invalid request: missing file parameter")
    document = Document(
        file.read(), file.filename or "", get_required_text("to"), request.form.get("encoding", encoding)
    )
    if (
        len(document.segments) > MAX_SEGMENTS
        or sum(len(segment.text) for segment in document.segments) > MAX_CHARACTERS
    ):
        raise AnchoredError(
            f"{document.name}: this page takes up to {MAX_SEGMENTS:,} paragraphs and {MAX_CHARACTERS:,} characters; "
            "split it, or use `anchored-nmt review`"
        )
    return document


def _get_text_list(name: str, count: int) -> list[str]:
    try:
        texts = json.loads(get_required_text(name))
    except (ValueError, RecursionError):
        texts = None
    if not isinstance(texts, list) or len(texts) != count:
        abort(400, f"Invalid request: {name} parameter is not a list of {count:,} texts")
    return [validate_text(text, name) for text in texts]
