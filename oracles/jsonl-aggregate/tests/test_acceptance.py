import json
from datetime import date
from itertools import permutations

from meterlog import daily_usage, statement


def line(request_id, tokens, ts="2024-03-05T12:00:00Z", **fields):
    record = {"ts": ts, "account": "acme", "model": "small", "tokens": tokens, **fields}
    if request_id is not None:
        record["request_id"] = request_id
    return json.dumps(record)


def logs(directory, *files):
    paths = [directory / f"usage.{number}.jsonl" for number in range(len(files))]
    for number, lines in enumerate(files):
        paths[number].write_text("\n".join(lines) + "\n", encoding="utf-8")
    return paths


def rows(report):
    return [(str(row.day), row.account, row.requests, row.tokens) for row in report.rows]


def test_highest_revision_wins_in_any_file_order(tmp_path):
    paths = logs(
        tmp_path, [line("a", 100)], [line("a", 90, revision=2)], [line("a", 80, revision=10)]
    )
    for order in permutations(paths):
        assert rows(daily_usage(list(order))) == [("2024-03-05", "acme", 1, 80)]


def test_highest_revision_wins_within_a_file(tmp_path):
    paths = logs(tmp_path, [line("a", 80, revision=1), line("a", 100)])
    assert rows(daily_usage(paths)) == [("2024-03-05", "acme", 1, 80)]


def test_resent_lines_count_once(tmp_path):
    paths = logs(tmp_path, [line("a", 10), line("a", 10)], [line("a", 10)])
    assert rows(daily_usage(paths)) == [("2024-03-05", "acme", 1, 10)]


def test_correction_to_zero_tokens(tmp_path):
    paths = logs(tmp_path, [line("a", 10)], [line("a", 0, revision=1)])
    assert rows(daily_usage(paths)) == [("2024-03-05", "acme", 1, 0)]


def test_accounts_may_share_a_request_id(tmp_path):
    paths = logs(tmp_path, [line("a", 10)], [line("a", 20, account="zed", revision=1)])
    assert rows(daily_usage(paths)) == [("2024-03-05", "acme", 1, 10), ("2024-03-05", "zed", 1, 20)]
    assert statement(paths, "acme", 2024, 3) == {"small": 10}


def test_lines_without_an_id_all_count(tmp_path):
    paths = logs(tmp_path, [line(None, 10), line(None, 10)], [line(None, 10)])
    assert rows(daily_usage(paths)) == [("2024-03-05", "acme", 3, 30)]


def test_malformed_correction_changes_nothing(tmp_path):
    paths = logs(tmp_path, [line("a", 10), "{"], [line("a", -1, revision=1), ""])
    report = daily_usage(paths)
    assert rows(report) == [("2024-03-05", "acme", 1, 10)]
    assert report.skipped == 2


def test_correction_moves_a_request_to_an_earlier_day(tmp_path):
    paths = logs(tmp_path, [line("a", 10)], [line("a", 8, "2024-03-04T23:00:00Z", revision=1)])
    assert rows(daily_usage(paths)) == [("2024-03-04", "acme", 1, 8)]


def test_correction_moves_a_request_out_of_the_range(tmp_path):
    paths = logs(tmp_path, [line("a", 10)], [line("a", 8, "2024-03-06T00:00:05Z", revision=1)])
    assert rows(daily_usage(paths, until=date(2024, 3, 5))) == []
    assert rows(daily_usage(paths, since=date(2024, 3, 6))) == [("2024-03-06", "acme", 1, 8)]


def test_days_and_ranges_are_utc(tmp_path):
    lines = [line("a", 1, "2024-03-06T05:15:00+05:30"), line("b", 2, "2024-03-05T20:00:00-04:00")]
    paths = logs(tmp_path, lines)
    assert rows(daily_usage(paths)) == [("2024-03-05", "acme", 1, 1), ("2024-03-06", "acme", 1, 2)]
    day = date(2024, 3, 5)
    assert rows(daily_usage(paths, since=day, until=day)) == [("2024-03-05", "acme", 1, 1)]


def test_statement_uses_the_corrected_model(tmp_path):
    paths = logs(tmp_path, [line("a", 8, model="large", revision=1)], [line("a", 10)])
    assert statement(paths, "acme", 2024, 3) == {"large": 8}


def test_statement_uses_the_corrected_month(tmp_path):
    paths = logs(tmp_path, [line("a", 10)], [line("a", 8, "2024-04-01T00:00:01Z", revision=1)])
    assert statement(paths, "acme", 2024, 3) == {}
    assert statement(paths, "acme", 2024, 4) == {"small": 8}


def test_statement_months_are_utc(tmp_path):
    lines = [line("a", 1, "2023-12-31T22:30:00-04:00"), line("b", 2, "2024-01-01T00:30:00+01:00")]
    paths = logs(tmp_path, lines)
    assert statement(paths, "acme", 2023, 12) == {"small": 2}
    assert statement(paths, "acme", 2024, 1) == {"small": 1}
