"""Everything that decides what a run learns, apart from its budget."""

import hashlib
import json
from dataclasses import asdict, dataclass, fields
from functools import cached_property
from pathlib import Path
from typing import Any

from anchored_nmt.errors import AnchoredError
from anchored_nmt.fileio.files import resolve_text_codec
from anchored_nmt.lexicon.formats import list_input_files
from anchored_nmt.storage.model_directory import ModelDirectory
from anchored_nmt.text.codes import check_code
from anchored_nmt.training.custom_methods import load_custom_method
from anchored_nmt.training.names import DEFAULT_METHOD, SIZE_NAMES
from anchored_nmt.training.recipe import Recipe

MANIFEST = "anchored-nmt.json"  # In a run directory. It has the settings' fingerprint.


@dataclass(frozen=True, kw_only=True)
class Settings:
    """Each field is named for its flag."""

    corpora: tuple[Path, Path] | None  # None where all the text is that of the `init` run.
    langs: tuple[str, str]
    dictionary: tuple[Path, ...] = ()
    reverse_dictionary: tuple[Path, ...] = ()
    fields: tuple[str, str] | None = None
    corrections: Path | None = None
    valid: tuple[Path, Path] | None = None
    parallel: tuple[Path, Path] | None = None
    pairs: tuple[Path, ...] = ()
    mono: tuple[tuple[str, Path], ...] = ()
    pretrain_data: tuple[tuple[str, Path], ...] = ()
    method: str = DEFAULT_METHOD
    pretrain: str = "none"
    acp_restore: bool = False
    acp_join: bool = False
    init_decoder: bool = False
    hold_out: int = 0
    init: Path | None = None
    subword_model: Path | None = None
    encoding: str = "utf-8"
    size: str = "auto"
    seed: int = 1

    def __post_init__(self) -> None:
        for code in self.langs:
            check_code(code)
        if self.langs[0].lower() == self.langs[1].lower():
            raise AnchoredError(f"--langs names {self.langs[0]} twice; give two different codes")
        for code, path in self.mono + self.pretrain_data:
            if code not in self.langs:
                raise AnchoredError(f"{path}: its language, {code}, is not one of --langs {' '.join(self.langs)}")
        if self.size not in ("auto", *SIZE_NAMES):
            raise AnchoredError(f"--size {self.size}: choose from auto, {', '.join(SIZE_NAMES)}")
        method = self.recipe.build_method()
        if method.dictionary != "unused" and not (self.dictionary or self.reverse_dictionary or self.init):
            raise AnchoredError(
                f"--method {self.method} needs a --dictionary; `anchored-nmt dictionary list` shows some"
            )
        if self.init and (self.subword_model or self.size != "auto" or method.embeddings == "mapped"):
            raise AnchoredError(
                "--init brings its own size, subwords and embeddings; leave out the flag that sets them"
            )
        if self.subword_model and method.tokeniser == "words":
            raise AnchoredError(f"--method {self.method} reads whole words; for --subword-model, use --method bi-view")
        resolve_text_codec(self.encoding)

    @cached_property  # So that the user's module is called once, and never by a worker process.
    def recipe(self) -> Recipe:
        return Recipe(
            languages=self.langs,
            method=self.method,
            custom_method=load_custom_method(self.method, self.langs),
            pretrain=self.pretrain,
            acp_restore=self.acp_restore,
            acp_join=self.acp_join,
            init_decoder=self.init_decoder,
            pretrain_corpus="pretrain" if self.pretrain_data else "mono",
        )

    def list_files(self, corpus: str, language: str) -> list[Path]:
        """A language's text for training (mono), or for pretraining, which by default is the same."""
        separate = [path for code, path in self.pretrain_data if code == language]
        if corpus == "pretrain" and separate:
            return separate
        first = [self.corpora[self.langs.index(language)]] if self.corpora else []
        return first + [path for code, path in self.mono if code == language]

    def compute_fingerprint(self) -> dict[str, Any]:
        """The settings by flag, with each file's hash in place of its path, so that files may move."""
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        if declared := self.recipe.custom_method:  # An edited method is another one, though its name is the same.
            values["method"] = hashlib.sha256(json.dumps([self.method, asdict(declared)]).encode()).hexdigest()
        for name in ("dictionary", "reverse_dictionary"):
            values[name] = tuple(map(list_input_files, values[name]))
        values["init"] = self.init and ModelDirectory.open(self.init).identity_path
        return {
            name if name == "corpora" else "--" + name.replace("_", "-"): hash_paths(values[name]) for name in values
        }


def hash_paths(value: object) -> object:
    if isinstance(value, tuple):
        return list(map(hash_paths, value))
    if not isinstance(value, Path):
        return value
    if not value.is_file():
        cause = "a directory or a pipe; give a file" if value.exists() else "no such file; check the path"
        raise AnchoredError(f"{value}: {cause}")
    with value.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
