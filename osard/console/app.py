"""The routes. One check before every request guards them all."""

import io
import json
from pathlib import Path
from typing import cast

from flask import Flask, Response, abort, jsonify, render_template, request, send_file
from werkzeug.exceptions import HTTPException

from osard import limits
from osard.config.schema import ConsoleConfig
from osard.console.access import Backend
from osard.console.guard import guard, visitor
from osard.console.links import ClipLinks
from osard.core.logmel import mel_magnitudes, picture
from osard.errors import UserError
from osard.outputs import metrics, report
from osard.sources.decoding import read_clip
from osard.storage.clips import Audio
from osard.storage.tally import Tally
from osard.teaching.job import clip_to_send

MOST_COMMAND_BYTES = 100_000
HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; img-src data:; base-uri 'none'; form-action 'none'; "
        "frame-ancestors 'none'"
    ),
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


def _held(flac: bytes | None) -> bytes:
    return flac or abort(
        404, "that audio is not held: it was erased, replaced by newer audio, or speech"
    )


def create_app(
    backend: Backend,
    settings: ConsoleConfig,
    token: str,
    metrics_token: str,
    links: ClipLinks | None = None,
) -> Flask:
    app = Flask(__name__, template_folder="static")
    app.config["MAX_CONTENT_LENGTH"] = limits.UPLOAD_BYTES
    app.before_request(lambda: guard(settings, token, metrics_token, links))

    @app.after_request
    def protect(response: Response) -> Response:
        response.headers.update(HEADERS)
        if visitor() == settings.ingress_from:  # Home Assistant shows the page in a frame
            response.content_security_policy.frame_ancestors = "'self'"
        if request.endpoint == "show_report":  # one file, to be saved and sent; it has no script
            response.content_security_policy.default_src = "'none'"
            response.content_security_policy.style_src = "'unsafe-inline'"
        return response

    @app.errorhandler(UserError)
    def refuse(error: UserError) -> tuple[Response, int]:
        return jsonify(error=str(error)), 400

    @app.errorhandler(HTTPException)
    def explain(error: HTTPException) -> tuple[Response, int]:
        words = error.description or error.name
        if request.method == "POST":
            return jsonify(error=words), error.code or 500
        shown = f"{words[0].upper()}{words[1:].removesuffix('.')}."  # a person followed a link
        return Response(shown, mimetype="text/plain"), error.code or 500

    @app.get("/")
    def page() -> str:
        return render_template("index.html", token=token)

    @app.post("/api")
    def command() -> Response:
        request.max_content_length = MOST_COMMAND_BYTES
        try:
            fields = json.loads(request.get_data())
        except (ValueError, RecursionError):
            raise UserError("the body must be JSON") from None
        return Response(json.dumps(backend.execute(fields)), mimetype="application/json")

    @app.post("/upload")
    def upload() -> Response:
        files = [
            (file.filename or "upload", io.BytesIO(file.read()))
            for file in request.files.getlist("files")
        ]
        clips = [
            clip_to_send(read_clip(Path(name), content).to_flac(), name) for name, content in files
        ]
        return jsonify(
            backend.execute(
                {
                    "command": "teach",
                    "label": request.form.get("label"),
                    "clips": clips,
                    "wait": False,
                }
            )
        )

    @app.get("/audio/<name>")
    def audio(name: str) -> Response:
        return send_file(io.BytesIO(_held(backend.recording(name))), "audio/flac")

    @app.get("/clip/<name>.wav")
    def linked_clip(name: str) -> Response:
        """iOS attaches no FLAC to a notification."""
        clip = Audio.from_flac(_held(backend.await_audio(name)))
        return send_file(io.BytesIO(clip.to_wav()), "audio/wav")

    @app.get("/spectrogram/<name>")
    def spectrogram(name: str) -> Response:
        """Columns of 64 shades."""
        clip = Audio.from_flac(_held(backend.audio(name)))
        magnitudes = mel_magnitudes(clip.samples[: 6 * clip.rate], clip.rate, every=2)
        return Response(
            picture(magnitudes, float(magnitudes.max(initial=1e-6))).tobytes(),
            mimetype="application/octet-stream",
        )

    @app.get("/report")
    def show_report() -> Response:
        if (form := request.args.get("format", "html")) not in report.MEDIA_TYPES:
            raise UserError(f"format: give one of {', '.join(report.MEDIA_TYPES)}")
        filters = {key: request.args.get(key) for key in ("label", "source", "since", "until")}
        tally = cast(Tally, backend.execute({"command": "report", **filters}))
        disposition = "inline" if form == "html" else "attachment"
        return Response(
            report.rendered(tally, form, backend.recording),
            mimetype=report.MEDIA_TYPES[form],
            headers={"Content-Disposition": f"{disposition}; filename=report.{form}"},
        )

    @app.get("/metrics")
    def show_metrics() -> Response:
        return Response(
            metrics.render(backend.execute({"command": "status"})),
            content_type="text/plain; version=0.0.4; charset=utf-8",
        )

    @app.get("/health")
    def health() -> tuple[Response, int]:
        status = backend.execute({"command": "status"})
        shown = {key: status[key] for key in ("healthy", "problems", "notices")}
        return jsonify(
            shown | {"sources": {name: s["state"] for name, s in status["sources"].items()}}
        ), 200 if status["healthy"] else 503

    return app
