from types import SimpleNamespace

import pytest
from armslength.mining import drop_reasons
from armslength.mining.drop_reasons import Dropped, DropReason, Remedy
from armslength.mining.mining_result import MiningResult
from armslength.mining.no_tasks import why_no_tasks
from armslength.mining.unmet_needs import unmet_need

NO_INSTALL = DropReason("its dependencies could not be installed", Remedy.ENVIRONMENT)
OFFLINE = (drop_reasons.TESTS_FAIL, "socket.gaierror: Temporary failure in name resolution")


def dropped(*drops):
    result = MiningResult()
    for number, (reason, detail) in enumerate(drops):
        result.drop(SimpleNamespace(name=f"commit-{number}"), Dropped(reason, detail))
    return result


@pytest.mark.parametrize(
    ("output", "cause"),
    [
        ("dial tcp: lookup a.test on [::1]:53: read: connection refused", "need the network"),
        ("Error: connect ECONNREFUSED 127.0.0.1:5432", "need a running service"),
        ("ModuleNotFoundError: No module named 'yaml.cyaml'", "import yaml,"),
        ("Error: Cannot find module '@acme/core'", "import @acme/core,"),
        ('exec: "sqlite3": executable file not found in $PATH', "run sqlite3,"),
        ("Please run the following command: npx playwright install", "need a browser"),
        ("/bin/sh: 1: protoc: not found", "run protoc,"),
    ],
)
def test_the_tests_output_shows_what_they_lacked(output, cause):
    assert cause in unmet_need(output).cause


@pytest.mark.parametrize("output", ["assert 1 == 2", "Cannot find module './new'"])
def test_other_failures_get_no_guess(output):
    assert unmet_need(output) is None


def test_the_commonest_fault_is_named_first_and_not_the_first_that_was_met():
    result = dropped((NO_INSTALL, "one"), *[(drop_reasons.CHORE, "")] * 5, OFFLINE, OFFLINE)
    error = why_no_tasks(result, None, has_test_command=False)
    assert "need the network" in str(error).splitlines()[0] and not error.why.is_lasting
    assert "2 of the 3 commits tried, such as commit-6" in str(error)


@pytest.mark.parametrize(
    ("drops", "gives_up"),
    [
        ([(NO_INSTALL, "one")] * 6, False),
        ([(NO_INSTALL, "one"), (NO_INSTALL, "another")], True),
        ([OFFLINE] * 4, False),
        ([OFFLINE] * 5, True),
        ([OFFLINE] * 5 + [(drop_reasons.PASSES_UNFIXED, "")], False),
        ([(drop_reasons.TESTS_FAIL, "assert 1 == 2")] * 6, False),
    ],
)
def test_mining_gives_up_only_on_one_fault_that_repeats(drops, gives_up):
    result = dropped(*drops)
    assert result.environment_keeps_failing == gives_up
    result.kept.append(None)
    assert not result.environment_keeps_failing
