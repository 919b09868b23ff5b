"""One direction of a model, in another library's format."""

import os
from dataclasses import replace
from pathlib import Path

from anchored_nmt.errors import AnchoredError, require_extra
from anchored_nmt.export.ctranslate2_format import serialize_model
from anchored_nmt.fileio.files import create_directory
from anchored_nmt.storage.model_directory import ModelDirectory

_LIBRARIES = {"ctranslate2": "ctranslate2", "huggingface": "transformers"}


def export(
    run: str | os.PathLike[str], output: str | os.PathLike[str], *, to: str, format: str, int8: bool = False
) -> None:
    """Write a directory that both the library and `Translator` open."""
    if format not in _LIBRARIES:
        raise AnchoredError(f"--format {format}: choose from {', '.join(_LIBRARIES)}")
    if int8 and format != "ctranslate2":
        raise AnchoredError("--int8 needs --format ctranslate2")
    require_extra(_LIBRARIES[format], f"--format {format}")
    model_directory = ModelDirectory.open_network(Path(run), "export")
    route = model_directory.get_validated_route(to)
    with create_directory(Path(output)) as directory:
        language_indices = route.get_language_indices(model_directory.languages)
        if format == "ctranslate2":
            for name, content in serialize_model(
                model_directory.load_weights(), route.network, language_indices, int8
            ).items():
                (directory / name).write_bytes(content)
        else:
            from anchored_nmt.decoding.backend import TorchBackend
            from anchored_nmt.export import huggingface

            huggingface.write_model(
                TorchBackend(model_directory, "cpu").load_network(route.network).requires_grad_(False),
                language_indices,
                directory,
            )
        replace(model_directory, backend=format, routes={route.target.language: route}).write_metadata(
            directory, model_directory.load_codec()
        )
