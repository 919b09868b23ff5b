"""The generated command-line reference."""

import runpy
from pathlib import Path


def test_committed_reference_is_up_to_date():
    script = runpy.run_path(str(Path(__file__).parents[1] / "scripts" / "write_cli_reference.py"))
    committed = script["REFERENCE_PATH"].read_text(encoding="utf-8")
    assert committed == script["render_reference"](), "run: python scripts/write_cli_reference.py"
    assert "## anchored-nmt dictionary inspect" in committed and "`--missing N`" in committed
