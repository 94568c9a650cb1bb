import subprocess
import sys
from pathlib import Path

from autovae.runtime.files import replace_atomically, write_text

KILLED_WRITER = """
import os, pathlib
from autovae.runtime.files import replace_atomically
with replace_atomically(pathlib.Path("output/first.csv")) as path:
    path.write_text("half")
    os._exit(1)
"""
NEXT_WRITER = (
    "import autovae.runtime.files as f, pathlib; f.write_text(pathlib.Path('output/b.csv'), '')"
)


def list_outputs():
    return sorted(path.name for path in Path("output").iterdir())


def run_python(source):
    subprocess.run([sys.executable, "-c", source], check=False)


def test_the_next_writer_removes_the_temporary_file_of_a_killed_one():
    run_python(KILLED_WRITER)
    assert len(list_outputs()) == 1
    Path("output/.autovae-notes").write_text("the user's own")
    write_text(Path("output/second.csv"), "whole")
    assert list_outputs() == [".autovae-notes", "second.csv"]


def test_the_temporary_file_of_a_running_writer_stays():
    with replace_atomically(Path("output/a.csv")) as temporary_path:
        temporary_path.write_text("whole")
        run_python(NEXT_WRITER)
    assert list_outputs() == ["a.csv", "b.csv"]
