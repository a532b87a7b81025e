import json
from pathlib import Path

import pytest
from site_under_test import Site


class TorqueSite(Site):
    """td01 to td06 are candidates and `other` is not. All start full of single-core jobs."""

    def __init__(self, folder):
        self.bin = folder / "bin"
        self.bin.mkdir()
        for program in ("pbsnodes", "qstat", "qmgr"):
            (self.bin / program).symlink_to(Path(__file__).with_name("torque_stand_in.py"))
        self.file = self.bin / "cluster.json"
        node = {"np": 16, "jobs": [1] * 16, "properties": ["el9", "sc"], "state": None}
        names = [f"td0{number}" for number in range(1, 7)] + ["other"]
        self.file.write_text(json.dumps(
            {"nodes": dict.fromkeys(names, node), "queued": {"atlas": 0, "cms": 0}, "faults": {}}))
        super().__init__(folder, scheduler="torque", multicore_queues=["atlas", "cms"],
                         candidates=["td[01-06]"], maxdrain=2, maxfree=105,
                         command_directory=str(self.bin))

    def cluster(self):
        return json.loads(self.file.read_text())

    def change(self, part, **values):
        cluster = self.cluster()
        (cluster.get(part) if part in cluster else cluster["nodes"][part]).update(values)
        self.file.write_text(json.dumps(cluster))

    def dedicate(self, *names, jobs=()):
        for name in names:
            self.change(name, properties=["el9", "mc"], jobs=jobs)

    def properties(self):
        return {name: node["properties"] for name, node in self.cluster()["nodes"].items()}

    def labelled(self, label):
        return {name for name, properties in self.properties().items() if label in properties}


@pytest.fixture
def torque(tmp_path):
    return TorqueSite(tmp_path)
