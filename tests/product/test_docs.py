"""Runs the docs' examples. As a program, it writes the command reference."""

import re
from dataclasses import fields

import pytest
from manual import DOCS, blocks, run_commands
from PIL import Image
from superdb.cli.main import app
from typer.main import get_command
from typer.testing import CliRunner

from superdb.methods.registry import METHODS


def command_reference():
    def sections(command, words):
        if hasattr(command, "commands"):
            for name, child in command.commands.items():
                yield from sections(child, [*words, name])
        else:
            text = CliRunner().invoke(app, [*words, "--help"], terminal_width=100).output
            yield f"## {' '.join(words)}\n\n```\n{text}```\n"

    opening = (
        "# Commands\n\nThis page is each command's `--help`. Results go to standard output, and "
        "progress and messages to\nstandard error. A failure, or a skipped file, exits non-zero.\n"
    )
    return "\n".join([opening, *sections(get_command(app), []), settings_reference()])


def settings_reference():
    lines = [
        "## Settings\n",
        "Give a [method](methods.md) one with `--set NAME=VALUE`, or as a keyword in Python.\n",
        "| Method | Setting | Default | Meaning |",
        "|---|---|---|---|",
    ]
    for method, registration in METHODS.items():
        for each in fields(registration.defaults):
            default = each.default
            shown = f"{len(default)} ones" if isinstance(default, tuple) else default
            lines.append(f"| `{method}` | `{each.name}` | {shown} | {each.metadata['meaning']} |")
    return "\n".join(lines) + "\n"


@pytest.fixture
def project(tmp_path, monkeypatch):
    from scenes import scene, write_scenes

    write_scenes(tmp_path / "labelled", range(3))
    (tmp_path / "photos").mkdir()
    for seed, name in enumerate(("first", "second"), 30):
        Image.fromarray(scene(seed)[0]).save(tmp_path / "photos" / f"{name}.jpg")
    monkeypatch.chdir(tmp_path)
    return tmp_path


def test_the_command_reference_is_current():
    assert (DOCS / "commands.md").read_text() == command_reference()


def test_the_walk_through_works_as_typed(project):
    commands = blocks("getting-started.md", "console") + blocks("sql.md", "console")
    assert "sky,3," in run_commands("".join(commands))[-1]  # no pre-annotation was edited


def test_a_segmenter_is_handed_on_as_typed(project, capsys):
    run_commands("$ superdb ingest labelled --build exemplars")
    written, _ = run_commands(*blocks("segmenters.md", "console"))
    exec(blocks("segmenters.md", "python")[0], {})
    assert capsys.readouterr().out.split()[0] in written


def test_the_python_examples_run(project, capsys):
    for code in blocks("python.md", "python"):
        exec(code, {})
    assert "[{'image': 'first'}]" in capsys.readouterr().out


def test_every_question_has_an_answer(copy, scenes):
    copy.parse(scenes / "test" / "images" / "scene100.png", save=True)
    for query in blocks("sql.md", "sql"):
        assert copy.sql(query), query


@pytest.mark.parametrize(
    "page", [DOCS.parent / "README.md", *sorted(DOCS.glob("*.md"))], ids=lambda p: p.name
)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            assert re.search(
                rf"^#+ {anchor.replace('-', '.')}$", linked.read_text(), re.I | re.M
            ), anchor


if __name__ == "__main__":
    (DOCS / "commands.md").write_text(command_reference())
