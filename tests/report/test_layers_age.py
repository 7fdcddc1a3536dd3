"""What a summary says of a layer that its tasks' commits did not have."""

from armslength.report.sections.caveats import caveats
from support.results import answer, grid


def test_a_plugin_is_not_said_to_be_newer_since_its_date_is_not_known():
    results = answer(
        grid(native="01", plugin="01"),
        mined={"task-000": "abc"},
        newer_layers={"task-000": ["plugin"]},
        labels={"plugin": "the birds plugin"},
    )
    said = " ".join(caveat.text for caveat in caveats(results))
    assert "If the birds plugin was written for this repository" in said
    assert "is newer" not in said
