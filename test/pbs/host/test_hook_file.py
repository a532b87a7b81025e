import ast
import os
from pathlib import Path


def test_the_hook_is_short_and_in_the_syntax_of_python_3_6():
    text = Path(os.environ["CGP_SOURCE_DIR"], "adapters/pbs/pbs_cgroups.py").read_text("ascii")
    assert ast.parse(text, feature_version=(3, 6)).body
    assert len(text.splitlines()) <= 300


def test_the_loader_holds_the_hook_unchanged():
    text = Path(os.environ["CGP_BUILD_DIR"], "adapters/pbs/hook.py").read_text("ascii")
    strings = [node.value for node in ast.walk(ast.parse(text, feature_version=(3, 6)))
               if isinstance(node, ast.Constant)]
    assert Path(os.environ["CGP_SOURCE_DIR"], "adapters/pbs/pbs_cgroups.py").read_text() in strings
