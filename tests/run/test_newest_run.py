"""Which run a command takes in a repository, where it is given none."""

import os

from armslength.run.stored.store import LATEST, latest_of
from armslength.storage import default_place


def test_regrading_an_older_run_does_not_make_it_the_newest(tmp_path):
    latest = {}
    for suffix, run, written in (
        ("", "20260101-090000-ffff", 2000),
        ("-previous", "20260101-100000-0000-rehearsal", 1000),
    ):
        results = default_place(tmp_path, suffix) / "results"
        (results / run).mkdir(parents=True)
        latest[suffix] = results / LATEST
        latest[suffix].touch()
        os.utime(latest[suffix], (written, written))
    assert latest_of(tmp_path) == latest["-previous"]
