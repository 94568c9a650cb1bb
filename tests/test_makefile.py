"""The exit status of the targets that take several steps, with a script in place of `autovae`."""

import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent


def run_make(target, failing_status):
    """Return make's exit status and the number of steps, of which the first exits as given."""
    for name in ("Makefile", "pyproject.toml"):
        shutil.copy2(ROOT / name, name)
    Path("venv/bin").mkdir(parents=True, exist_ok=True)
    script = f"#!/bin/sh\n[ -s steps ] || status={failing_status}\necho >> steps\nexit $status\n"
    for name, text in {"bin/python": "", "bin/autovae": script, "has-base": ""}.items():
        Path("venv", name).write_text(text)
        Path("venv", name).chmod(0o755)
    Path("steps").write_text("")
    status = subprocess.run(["make", target, "VENV=venv"], capture_output=True).returncode
    return status, len(Path("steps").read_text())


@pytest.mark.parametrize("target", ["paper", "table6", "table1", "figures", "methods", "cells"])
def test_a_failed_run_fails_the_target_after_its_other_steps_and_a_mistake_at_once(target):
    status, step_count = run_make(target, failing_status=0)
    assert status == 0
    assert run_make(target, failing_status=1) == (2, step_count)
    assert run_make(target, failing_status=2) == (2, 1)
