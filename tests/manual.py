"""Reads the docs' examples, and runs their commands."""

import re
import shlex
from pathlib import Path

from superdb.cli.main import app
from typer.testing import CliRunner

DOCS = Path(__file__).parents[1] / "docs"


def blocks(page, language, heading=None):
    text = (DOCS / page).read_text()
    if heading:
        text = text.split(f"\n## {heading}")[1].split("\n## ")[0]
    found = re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)
    assert found
    return found


def run_commands(block):
    """The output of each, run as typed."""
    outputs = []
    for line in block.splitlines():
        result = CliRunner().invoke(app, shlex.split(line)[2:], catch_exceptions=False)
        assert result.exit_code == 0, line
        outputs.append(result.output)
    return outputs
