"""The figures of GPUs in show, top and metrics, as a user sees them."""
import re

from exposition import series_in
from pytest import approx
from tool import MIB, cgplugin, data

MODEL = "NVIDIA H100 80GB HBM3"


def test_json_has_each_gpu_and_their_totals(node):
    job = data("show", "slurm:7", user=1001)
    busy, idle = job["gpu_stats"]
    assert (busy["id"], busy["model"], busy["minor"], idle["minor"]) == ("GPU-0", MODEL, 0, 1)
    assert (busy["gpu_utilization_percent"], busy["gpu_memory_bytes"]) == (80, 1024 * MIB)
    assert (idle["gpu_busy_usec"], idle["gpu_memory_bytes"]) == (0, 0)
    assert (job["stats"]["gpus"], job["stats"]["gpu_memory_bytes"]) == (2, 1024 * MIB)
    # What the scheduler granted, which only a slurmstepd's tasks would tell.
    assert job["gpus"] is None

    for command in ["metrics"], ["top", "--count", "1", "--interval", "0.1"]:
        jobs = {each["name"]: each["gpu_stats"] for each in data(*command)["jobs"]}
        assert [gpu["gpu_utilization_percent"] for gpu in jobs["slurm:7"]] == [80, 0]
        assert [gpu["gpu_energy_millijoules"] for gpu in jobs["slurm:8"]] == [None]
        assert jobs["manual:7"] is None


def test_show_leaves_out_what_is_not_counted(node):
    text = " ".join(cgplugin("show", "slurm:7").stdout.split())
    _, both, busy, idle = re.split(r"All 2 GPUs|GPU GPU-\d", text)
    assert "utilisation about 40%" in both and "memory 1 GiB of 160 GiB" in both
    assert f"model {MODEL} utilisation about 80%" in busy and " Wh" in busy
    assert "memory, peak at least 1 GiB of 80 GiB" in busy
    assert "utilisation, mean about 0% idle about" in idle

    sliced = " ".join(cgplugin("show", "slurm:8").stdout.split()).partition(" GPU ")[2]
    assert "memory 256 MiB of 10 GiB" in sliced
    assert "utilisation" not in sliced and "energy" not in sliced


def test_top_has_a_figure_for_each_gpu(node):
    text = cgplugin("top", "--count", "1", "--interval", "0.1", "--sort", "job").stdout
    _, heading, without, _, whole, sliced = (" ".join(line.split()) for line in text.splitlines())
    assert heading.endswith("I/O GPU% GPU MEM")
    assert without.endswith(" - - empty")
    assert whole.endswith(" 80,0 1 GiB") and sliced.endswith(" ? 256 MiB")


def test_metrics_are_in_base_units(node):
    text = cgplugin("metrics").stdout
    gpus = {}
    for name, labels, value in series_in(text):
        if "gpu" in labels:
            gpus.setdefault(labels["gpu"], {})[name.removeprefix("cgplugin_job_gpu_")] = value
    busy, _, sliced = gpus.values()
    assert (busy["utilization_ratio"], busy["memory_bytes"]) == (0.8, 1024 * MIB)
    # The busy time is rounded to a microsecond.
    assert 1 < busy["busy_seconds_total"] <= 0.8 * busy["held_seconds_total"] + 1e-6 < 900
    # 50 W, and 300 W more while it works.
    assert busy["energy_joules_total"] == approx(
        50 * busy["held_seconds_total"] + 300 * busy["busy_seconds_total"], rel=0.5)
    assert set(sliced) == {"info", "held_seconds_total", "memory_bytes", "memory_peak_bytes",
                           "memory_capacity_bytes"}
    assert f'gpu="GPU-1",model="{MODEL}",minor="1"}} 1\n' in text
    assert "nvidia_gpu" not in text
