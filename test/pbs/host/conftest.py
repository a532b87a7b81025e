import json
import subprocess

import pytest

import pbs_hardware


class Tool:
    """cgplugin-pbs explain, for node1 on a stand-in sysfs."""

    def __init__(self, root):
        self.root = root
        pbs_hardware.two_sockets(root)

    def run(self, config, *options, job=None, host="node1"):
        path = self.root / "pbs_cgroups.CF"
        path.write_bytes(json.dumps(config, indent=1).encode() if isinstance(config, dict)
                         else config if isinstance(config, bytes) else config.encode())
        command = ["cgplugin-pbs", "explain", "--config", path, "--sysroot", self.root, *options]
        command += ["--host", host] if host else []
        command += ["--exec-vnode", job] if job is not None else []
        return subprocess.run(command, capture_output=True, text=True, timeout=60)

    def explain(self, config, *options, **more):
        result = self.run(config, "--json", *options, **more)
        assert result.returncode == 0, result.stderr
        return json.loads(result.stdout)

    def job(self, config, chunk, *options):
        return self.explain(config, *options, job=f"(node1:{chunk})")["job"]

    def refusal(self, config, *options, **more):
        result = self.run(config, "--json", *options, **more)
        assert (result.returncode, result.stdout) == (1, "")
        return result.stderr


@pytest.fixture
def tool(tmp_path):
    return Tool(tmp_path)
