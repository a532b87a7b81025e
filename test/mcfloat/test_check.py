"""`mcfloat check`, on the state that real runs leave."""
import pytest


@pytest.fixture
def site(torque):
    """Three dedicated nodes, of which two are underpopulated."""
    torque.configure(shrink={"variant": "pic"})
    torque.dedicate("td01", "td02")
    torque.dedicate("td03", jobs=[8, 8])
    torque.run()
    torque.run()
    return torque


def check(site, *options, status):
    (line,) = site.call("check", *options, status=status).stdout.splitlines()
    return line


def test_a_healthy_pool_is_ok_with_performance_data(site):
    text, data = check(site, "--dedicated", 2, status=0).split(" | ")
    assert text == "MCFLOAT OK - 3 dedicated nodes"
    assert data.split()[:3] == ["dedicated=3;3:;;0;6", "underpopulated=2;~:9;;0",
                                "too_few_jobs=2;;;0"]


def test_few_dedicated_nodes_warn_at_the_threshold(site):
    assert "WARNING - only 3 dedicated nodes | dedicated=3;11:" in check(site, status=1)
    check(site, "--dedicated", 3, status=1)
    assert "dedicated=3;11:" in check(site, "--dedicated", "010", status=1)


def test_underpopulated_nodes_warn_at_the_threshold(site):
    assert "2 underpopulated" in check(site, "--dedicated=-1", "--underpopulated", 2, status=1)
    check(site, "--dedicated", -1, "--underpopulated", 3, status=0)
    check(site, "--dedicated", -1, "--underpopulated", -1, status=0)


def test_an_old_run_warns_and_failed_or_dry_runs_do_not_renew_it(site):
    site.age_state(601)
    site.run("--dry-run")
    site.change("faults", qstat="refuse")
    site.run(status=1)
    assert "the last complete run was" in check(site, "--dedicated", 0, status=1)
    check(site, "--dedicated", 0, "--max-age", 6000, status=0)


def test_missing_state_is_a_warning(torque):
    assert check(torque, status=1).startswith("MCFLOAT WARNING - no run has completed")


def test_mistakes_are_unknown_and_never_critical(site):
    assert check(site, "--max-age", "a|b", status=3).startswith("MCFLOAT UNKNOWN")
    site.config.write_text("{|")
    assert "|" not in check(site, status=3)
    check(site, "--state-file", site.state, "--dedicated", 0, status=0)
