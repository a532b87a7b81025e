"""A pytest plugin that writes each test's outcome where test/run asks for it."""
import os

# Taken out of the environment, so that a pytest or Catch2 started by a test reports nothing.
RESULTS = os.environ.pop("CGP_TEST_RESULTS", os.devnull)
WANTED = os.environ.pop("CGP_TEST_FILTER", "")

verdicts = {}


def record(outcome, name, reason=""):
    with open(RESULTS, "a", errors="replace") as file:
        print(outcome, " ".join(name.split()), " ".join(reason.split()), sep="\t", file=file)


def skip_reason(report):
    if isinstance(report.longrepr, tuple):
        return report.longrepr[2].removeprefix("Skipped: ")
    return f"expected to fail: {report.wasxfail}"


def failure_reason(report):
    crash = getattr(report.longrepr, "reprcrash", None)
    cause = f", at {os.path.basename(crash.path)}:{crash.lineno}: {crash.message}" if crash else ""
    return f"in its {report.when}{cause}".splitlines()[0][:200]


def pytest_collection_modifyitems(items):
    def plain(text):
        return text.lower().replace("_", " ")

    items[:] = [item for item in items if plain(WANTED) in plain(item.nodeid)]


def pytest_collectreport(report):
    if not report.passed:
        record(report.outcome, report.nodeid, skip_reason(report) if report.skipped else "")


def pytest_runtest_logstart(nodeid):
    verdicts[nodeid] = ("passed", "")
    record("started", nodeid)


def pytest_runtest_logreport(report):
    if report.failed:
        verdicts[report.nodeid] = ("failed", failure_reason(report))
    elif report.skipped:
        verdicts[report.nodeid] = ("skipped", skip_reason(report))


def pytest_runtest_logfinish(nodeid):
    outcome, reason = verdicts.pop(nodeid)
    record(outcome, nodeid, reason)
