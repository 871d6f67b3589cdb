"""Every command, on a console that lacks a character and into a pipe that has closed."""

import io
import subprocess
import sys

from agents._app import cli


def test_a_name_that_the_code_page_lacks_is_escaped(tmp_path, monkeypatch):
    console = io.TextIOWrapper(io.BytesIO(), "cp1252", write_through=True)
    monkeypatch.setattr(sys, "stdout", console)
    monkeypatch.setattr(sys, "stderr", console)
    monkeypatch.setattr("agents.arena.tournament._write_report", lambda *arguments: None)
    monkeypatch.chdir(tmp_path)
    command = ["evaluate", "文=random", "greedy", "--rules", "mini", "--deals", "4", "--out", "中"]
    assert cli.main(command) == 0
    assert cli.main(command) == 2
    printed = console.buffer.getvalue().decode("cp1252")
    assert "Results are in \\u4e2d" in printed and "error: \\u4e2d already exists" in printed


def test_a_reader_that_leaves_is_no_error():
    script = "import sys; from agents._app.cli import main; input(); sys.exit(main(['--help']))"
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([sys.executable, "-u", "-c", script], **pipes) as process:
        process.stdout.close()
        process.stdin.write(b"\n")
        process.stdin.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)
