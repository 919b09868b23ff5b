"""Speech input and output. This is a leaf package, and needs the `find_speech` extra."""

from importlib.util import find_spec

from anchored_nmt.errors import AnchoredError

if not all(map(find_spec, ("av", "faster_whisper", "piper_tts", "transformers"))):
    raise AnchoredError("speech needs an extra: in the project's directory, pip install '.[speech]'")
