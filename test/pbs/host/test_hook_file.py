import ast
import os
from pathlib import Path


def test_the_hook_is_in_the_syntax_of_python_3_6():
    text = Path(os.environ["CGP_SOURCE_DIR"], "adapters/pbs/pbs_cgroups.py").read_text("ascii")
    assert ast.parse(text, feature_version=(3, 6)).body
