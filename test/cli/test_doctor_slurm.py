"""What the doctor says of the Slurm plugin and its cgplugin.json."""
import subprocess
from pathlib import Path

import pytest
from test_doctor import findings

pytestmark = pytest.mark.more_on_v1


def test_the_slurm_plugins_options_are_checked(tmp_path):
    def judged(text, status):
        (tmp_path / "cgplugin.json").write_text(text)
        return findings(status, tmp_path / "slurm.conf")["slurm_options"]

    assert judged('\ufeff{"PIDS_MAX": "64", // a comment\r\n}', 0).startswith("ok: ")
    assert judged('{\n"pids_max": "many"}', 1).startswith(
        f'failure: {tmp_path}/cgplugin.json:2: pids_max is "many"')
    assert judged('{"record_file": "/no/such/steps"}', 0).startswith(
        "warning: no step can be recorded in /no/such/steps")


def test_a_plugin_for_another_slurm_is_named_with_the_command_that_rebuilds_it(tmp_path):
    conf = tmp_path / "slurm.conf"
    conf.write_text(f"PluginDir={tmp_path}/empty:{tmp_path}\nTaskPlugin=task/cgroup\n")
    (tmp_path / "cgroup.conf").write_text("CgroupPlugin=cgroup/cgplugin\n")
    version = subprocess.check_output(["slurmd", "-V"], text=True).split()[1]
    command = ("run cgplugin-slurm-rebuild --slurmd /usr/sbin/slurmd --plugin-dir {} SOURCE, where "
               f"SOURCE is a tarball or tree of Slurm {version}.")
    assert findings(1, conf)["slurm_plugin"].endswith(command.format(tmp_path / "empty"))

    # Any of Slurm's own plugins carries slurmd's version.
    major, minor, micro = map(int, version.split("."))
    stock = next(Path("/usr/lib").glob("*/slurm-wlm/cgroup_v2.so")).read_bytes()
    plugin = tmp_path / "cgroup_cgplugin.so"
    plugin.write_bytes(stock.replace(bytes([micro, minor, major, 0]), bytes([0, 8, 21, 0])))
    found = findings(1, conf)["slurm_plugin"]
    assert found.startswith(f"failure: {plugin} is for Slurm 21.08.0 and slurmd is {version}")
    assert found.endswith(command.format(tmp_path))
