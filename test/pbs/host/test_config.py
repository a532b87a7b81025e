"""Reading pbs_cgroups.CF."""
import json
import os
from pathlib import Path

import pytest

from pbs_tables import MB, OLDER, ON, SHIPPED, changed


@pytest.mark.parametrize("value, expected", [
    ("host in: node[0-3], other", True), ("HOST  IN:node2", False), ("host in: Node1", False),
    ("host not in: node*", False), ("vntype in: a, gpu?", True), ("Vntype Not In: gpu1", False),
    ("host in:", False), ("false", False), ("True", True)])
def test_a_boolean_may_depend_on_host_or_vntype(tool, value, expected):
    result = tool.explain(changed(use_hyperthreads=value), "--vntype=gpu1")
    assert result["config"]["use_hyperthreads"] is expected
    assert result["node"]["ncpus"] == (8 if expected else 4)


@pytest.mark.parametrize("keys, expected", [
    ({"exclude_hosts": ["node*"]}, False), ({"exclude_hosts": ["node"]}, True),
    ({"exclude_vntypes": ["blue"]}, False),
    ({"exclude_vntypes": ["blue"], "include_hosts": ["node1"]}, True),
    ({"enabled": False, "include_hosts": ["node1"]}, True),
    ({"run_only_on_hosts": []}, True), ({"run_only_on_hosts": ["node1"]}, True),
    ({"include_hosts": ["node1"], "run_only_on_hosts": ["node2"]}, False)])
def test_the_lists_switch_a_section_or_the_whole_hook(tool, keys, expected):
    for config in changed(memory=keys), changed(**keys):
        job = tool.job(config, "ncpus=1", "--vntype=blue")
        assert job["memory_max_bytes"] == (256 * MB if expected else None)


def test_an_excluded_host_publishes_nothing(tool):
    result = tool.explain(OLDER, host="node001")
    assert (result["managed"], result["node"]) == (False, None)
    assert "unconfined" in result["warnings"][0]


@pytest.mark.parametrize("size, expected", [
    ("1.5GB", 1536 * MB), ("300m", 300 * MB), (" 1 GiB ", 1024 * MB), (8 * MB, 8 * MB)])
def test_sizes_are_read_exactly(tool, size, expected):
    assert tool.job(changed(memory={"default": size}), "ncpus=1")["memory_max_bytes"] == expected


@pytest.mark.parametrize("changes, key", [
    ({"memory": {"default": "-1GB"}}, "default"), ({"memory": {"default": "1,5GB"}}, "default"),
    ({"memory": {"reserve_percent": 101}}, "reserve_percent"),
    ({"memory": {"soft_limit": "maybe"}}, "soft_limit"),
    ({"memory": {"soft_limit": "hosts in: a"}}, "soft_limit"),
    ({"memory": {"reported_peak": "rss"}}, "reported_peak"),
    ({"cpuset": {"exclude_cpus": "3-1"}}, "exclude_cpus"),
    ({"devices": {"allow": ["x 1:2 rw"]}}, "x 1:2 rw"),
    ({"devices": {"allow": "c 1:2 rw"}}, "c 1:2 rw"),
    ({"kill_timeout": 0}, "kill_timeout"), ({"cgroup_prefix": ""}, "cgroup_prefix"),
    ({"cgroup_prefix": "pbs"}, "cgroup_prefix"), ({"nvidia-smi": "nvidia-smi"}, "nvidia-smi"),
    ({"cgroup": []}, '"cgroup"')])
def test_a_bad_value_is_refused_with_its_line(tool, changes, key):
    config = changed(**changes)
    lines = json.dumps(config, indent=1).splitlines()
    number = next(number for number, line in enumerate(lines, 1) if key in line)
    assert f"pbs_cgroups.CF:{number}: " in tool.refusal(config)


@pytest.mark.parametrize("text", [
    "", "[]", '{"cgroup": ', '{"enabled": true, "enabled": false}', "[" * 100000,
    '{"a": "' + "x" * (2 << 20) + '"}', '{"cgroup": {"devices": {"allow": [["null"]]}}}'],
    ids=["empty", "list", "cut short", "key twice", "deep", "large", "short rule"])
def test_a_bad_file_is_refused(tool, text):
    assert "pbs_cgroups.CF" in tool.refusal(text)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_reads_like_a_clean_one(tool, encoding):
    saved = json.dumps(OLDER, indent=1).replace("\n", "\r\n").encode(encoding)
    assert tool.explain(saved) == tool.explain(OLDER)


@pytest.mark.parametrize("changes, words", [
    ({"use_hyperthread": True}, "use_hyperthread is an unknown key"),
    ({"memory": {"defualt": 1}}, "cgroup.memory.defualt is an unknown key"),
    ({"memroy": ON}, "cgroup.memroy is an unknown key"),
    ({"memory": {"swappiness": 0}}, "swappiness has no meaning on cgroup v2"),
    ({"cpuset": {"mem_hardwall": True}}, "mem_hardwall has no meaning on cgroup v2"),
    ({"memory": {"reserve_percent": 2.5}}, "is cut to 2"),
    ({"periodic_resc_update": False}, "cannot enforce cput"),
    ({"devices": ON}, "c *:* rwm"),
    ({"launch_guard": False}, "runs unconfined"),
    ({"devices": {"enabled": True, "allow": [["mic/scif", "rw"]]}}, "/dev/mic/scif")])
def test_doubtful_settings_draw_one_warning(tool, changes, words):
    assert sum(words in text for text in tool.explain(changed(**changes))["warnings"]) == 1
    assert not any(words in text for text in tool.explain(SHIPPED)["warnings"])


def test_a_rule_that_only_lets_jobs_make_nodes_draws_no_warning(tool):
    config = changed(devices={"enabled": True, "allow": ["c *:* m", "b *:* m", "c 1:3 rw"]})
    assert not any("*:*" in text for text in tool.explain(config)["warnings"])


def test_usage_is_reported_and_a_healthy_host_comes_back_by_default(tool):
    config = tool.explain({"cgroup": {"cpuacct": ON}})["config"]
    assert config["periodic_resc_update"] and config["online_offlined_nodes"]


def test_the_text_shows_the_same_as_the_json(tool):
    text = tool.run(OLDER, job="(node1:ncpus=2:mem=300mb)").stdout
    assert "node1: ncpus=4 mem=2894mb vmem=2894mb" in text
    assert "(314572800 bytes)" in text and " 0,2\n" in text and "vmem = mem" in text


def test_the_examples_have_no_unknown_key(tool):
    examples = list(Path(os.environ["CGP_SOURCE_DIR"], "examples/pbs").glob("*.json"))
    assert examples
    for example in examples:
        result = tool.explain(example.read_text(), job="(node1:ncpus=1)")
        assert result["managed"] and not any("unknown" in text for text in result["warnings"])
