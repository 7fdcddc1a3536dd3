import pytest
from envstack import ParseError, load, parse, render

LINES = {
    "export-and-whitespace": ("  export \tA=1\nexport\tB=2", {"A": "1", "B": "2"}),
    "export-as-a-name": ("exporter=1\nexport=2", {"exporter": "1", "export": "2"}),
    "export-in-a-value": ("A=export B=1", {"A": "export B=1"}),
    "hash-in-a-word": ("A=x#y # note\nB=x\t# note", {"A": "x#y", "B": "x"}),
    "hash-right-after-equals": ("A=#ff8800", {"A": "#ff8800"}),
    "comment-after-empty-value": ("A= # not yet\n  # B=1", {"A": ""}),
    "hash-in-quotes": ('A=\'x #y\' # it\'s z\nB="x #y" # "z"', {"A": "x #y", "B": "x #y"}),
    "escaped-quote": (r'A="x\" #y" # note', {"A": 'x" #y'}),
    "backslash-at-the-end": ("A=\"x\\\\\" # note\nB='y\\' # note", {"A": "x\\", "B": "y\\"}),
    "quote-in-a-bare-value": ("A=it's me # note", {"A": "it's me"}),
}


@pytest.mark.parametrize("case", list(LINES))
def test_parse(case):
    text, expected = LINES[case]
    assert parse(text + "\n") == expected


@pytest.mark.parametrize(
    "line",
    ['B="open # note', 'B="x" y', 'B="x"#y'],
    ids=["unclosed-quote", "text-after-quote", "hash-touching-quote"],
)
def test_bad_quoting_is_an_error(line):
    with pytest.raises(ParseError) as caught:
        parse(f"A=1\n{line}\n")
    assert caught.value.line == 2


def project(directory, files):
    for name, text in files.items():
        (directory / name).write_text(text, encoding="utf-8")
    return directory


def test_empty_values_follow_precedence(tmp_path):
    files = {".env": "A=1\nB=1\nC=1\n", ".env.ci": 'A=\nB=""\nC=\n', ".env.local": "C=3\n"}
    assert load(project(tmp_path, files), "ci").values == {"A": "", "B": "", "C": "3"}


def test_origin_of_an_empty_value(tmp_path):
    config = load(project(tmp_path, {".env": "A=1\nB=\n", ".env.local": "A=\n"}))
    assert [config.origin("A"), config.origin("B")] == [".env.local", ".env"]
    config.require("A", "B")


def test_environment_can_blank_a_setting(tmp_path):
    config = load(project(tmp_path, {".env": "A=1\nB=2\n"}), environ={"A": "", "OTHER": ""})
    assert config.values == {"A": "", "B": "2"}
    assert [config.origin("A"), config.origin("B")] == ["environment", ".env"]


def test_render_keeps_empty_values():
    assert parse(render({"A": "", "B": "1"})) == {"A": "", "B": "1"}


def test_render_keeps_hashes():
    values = {"A": "#fff", "B": "x#y", "C": "x #y", "D": 'say "x" # \\', "E": "x\n# y"}
    assert parse(render(values)) == values
