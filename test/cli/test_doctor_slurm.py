"""The doctor reads cgplugin.json as the Slurm plugin does."""
from test_doctor import findings


def test_the_slurm_plugins_options_are_checked(tmp_path):
    def judged(text, status):
        (tmp_path / "cgplugin.json").write_text(text)
        return findings(status, tmp_path / "slurm.conf")["slurm_options"]

    assert judged('\ufeff{"PIDS_MAX": "64", // a comment\r\n}', 0).startswith("ok: ")
    assert judged('{\n"pids_max": "many"}', 1).startswith(
        f'failure: {tmp_path}/cgplugin.json:2: pids_max is "many"')
    assert judged('{"record_file": "/no/such/steps"}', 0).startswith(
        "warning: no step can be recorded in /no/such/steps")
