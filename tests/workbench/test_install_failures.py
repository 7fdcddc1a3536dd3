"""Which failed installs are remembered, and for how long."""

import pytest
from armslength.languages.ecosystem import DependenciesUnavailable
from armslength.workbench import install_failures
from armslength.workbench.install_failures import (
    PASSING_FAULT,
    PassingInstallFault,
    machine_state,
    raise_remembered_failure,
    remember_failure,
)


@pytest.mark.parametrize(
    ("output", "is_passing"),
    [
        ("npm error code ECONNRESET", True),
        ("npm error code E503", True),
        ("ERR_PNPM_FETCH_502 GET /left-pad", True),
        ("go: reading a/b/@v/v1.0.0.zip: 502 Bad Gateway", True),
        ("warning: spurious network error (2 tries remaining)", True),
        ("error: Failed to fetch. Caused by: operation timed out", True),
        ("npm error code E404", False),
        ("error[E0502]: cannot borrow `x` as mutable", False),
        (" + pytest-timeout==2.3.1\nerror: No solution found", False),
        ("Downloaded wait-timeout v0.2.0\nerror: could not compile `app`", False),
    ],
)
def test_the_networks_faults_are_told_from_the_projects(output, is_passing):
    assert bool(PASSING_FAULT.search(output)) == is_passing


def test_only_a_lasting_failure_is_remembered_and_not_for_ever(tmp_path, monkeypatch):
    note = tmp_path / "note"
    remember_failure(note, PassingInstallFault("no answer", "Try again."))
    assert not note.exists()
    remember_failure(note, DependenciesUnavailable("no such package", "Add it."))
    with pytest.raises(DependenciesUnavailable, match=f"(?s)no such package. Add it.*{note}"):
        raise_remembered_failure(note)
    monkeypatch.setattr(install_failures, "REMEMBERED_S", 0)
    raise_remembered_failure(note)


def test_installing_a_program_changes_the_machines_state(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    before = machine_state()
    (tmp_path / "bin").mkdir()
    assert machine_state() != before
