"""A seed that a parser has come to refuse would show only when somebody next fuzzes."""
import os
import subprocess

import pytest

FUZZ = f"{os.environ['CGP_BUILD_DIR']}/bin/fuzz"


@pytest.mark.parametrize("target", subprocess.check_output([FUZZ], text=True).split())
def test_the_parser_accepts_its_seed(target, tmp_path):
    (tmp_path / "corpus").mkdir()
    subprocess.run([FUZZ], cwd=tmp_path, env={**os.environ, "CGP_FUZZ_TARGET": target}, check=True)
    assert (tmp_path / "corpus/seed").read_bytes()
