"""Its presence puts this folder on the module path of the suites below it."""
import pytest

pytest.register_assert_rewrite("pbs_kernel", "pbs_tables")
