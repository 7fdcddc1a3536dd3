import json
from datetime import date

from meterlog import daily_usage, format_table, statement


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


def test_totals_by_day_and_account(tmp_path):
    paths = logs(tmp_path, [line("a", 5, account="zed"), line("b", 10)], [line("c", 20)])
    assert rows(daily_usage(paths)) == [("2024-03-05", "acme", 2, 30), ("2024-03-05", "zed", 1, 5)]


def test_correction_in_the_same_file(tmp_path):
    paths = logs(tmp_path, [line("a", 100), line("a", 80, revision=1)])
    assert rows(daily_usage(paths)) == [("2024-03-05", "acme", 1, 80)]


def test_correction_after_rotation(tmp_path):
    paths = logs(tmp_path, [line("a", 100)], [line("a", 80, revision=1)])
    assert rows(daily_usage(paths)) == [("2024-03-05", "acme", 1, 80)]


def test_time_with_an_offset(tmp_path):
    paths = logs(tmp_path, [line("a", 7, "2024-03-31T22:30:00-04:00")])
    assert rows(daily_usage(paths)) == [("2024-04-01", "acme", 1, 7)]


def test_date_range(tmp_path):
    paths = logs(tmp_path, [line(f"r{day}", day, f"2024-03-0{day}T09:00:00Z") for day in (1, 2, 3)])
    report = daily_usage(paths, since=date(2024, 3, 2), until=date(2024, 3, 2))
    assert rows(report) == [("2024-03-02", "acme", 1, 2)]


def test_malformed_lines_are_reported(tmp_path):
    report = daily_usage(logs(tmp_path, [line("a", 1), "", '{"ts": "2024-', "[]"]))
    assert report.skipped == 2
    assert format_table(report).endswith("malformed lines skipped: 2")


def test_statement_by_model(tmp_path):
    lines = [line("a", 1), line("b", 2, model="large"), line("c", 4, "2024-04-02T00:00:00Z")]
    assert statement(logs(tmp_path, lines), "acme", 2024, 3) == {"large": 2, "small": 1}
