"""The pieces of a commit's tests that its prompt shows."""

import pytest
from armslength.mining.prompts.code_change import CodeChange, FileVersions
from armslength.mining.prompts.examples import MAX_CHARACTERS, find_examples


def examples_of(path, new, old="", said=""):
    return find_examples(CodeChange([], [FileVersions(path, old, new)], []), said)


PYTHON = """\
def test_escapes():
    seen = []
    given = "a|b"
    result = escape(given)
    assert result
    assert result == "a%7Cb"
    assert unescape(result) == "a|b"
    assert label(result) == "escaped"
"""
JAVASCRIPT = """\
it("escapes", async () => {
  const app = new App();
  const result = app.escape("a|b");
  expect(result).toBeTruthy();
  expect(result).toBe("a%7Cb");
  expect(() => app.escape(null)).toThrow(TypeError);
});
"""
GO = """\
package p
func TestEscapes(t *testing.T) {
\tgot, err := Escape("a|b")
\tif err != nil {
\t\tt.Fatalf("Escape failed with 42: %v", err)
\t}
\tif got == "" {
\t\tt.Fatal("a message settles nothing")
\t}
\twant := "a%7Cb"
\tif got != want {
\t\tt.Fatal(got)
\t}
}
"""
RUST = """\
#[test]
fn escapes() {
    let result = escape("a|b");
    assert!(!result.is_empty());
    assert_eq!(result.len(), 5);
}
"""


@pytest.mark.parametrize(
    ("path", "test", "shown"),
    [
        ("test_a.py", PYTHON, 'given = "a|b"\nresult = escape(given)\nassert result == "a%7Cb"'),
        (
            "a.test.ts",
            JAVASCRIPT,
            'const result = app.escape("a|b");\nexpect(result).toBe("a%7Cb");\n'
            "expect(() => app.escape(null)).toThrow(TypeError);",
        ),
        (
            "a_test.go",
            GO,
            'got, err := Escape("a|b")\nwant := "a%7Cb"\nif got != want {\n\tt.Fatal(got)\n}',
        ),
        ("tests/a.rs", RUST, 'let result = escape("a|b");\nassert_eq!(result.len(), 5);'),
    ],
)
def test_only_a_result_that_nobody_could_guess_is_shown_with_its_input(path, test, shown):
    assert examples_of(path, test, said='It is labelled "escaped".').text == shown


@pytest.mark.parametrize(
    ("path", "template", "row", "shown"),
    [
        (
            "test_a.py",
            '@pytest.mark.parametrize(("n", "odd"), [\n    (1, True),\nROW])\n'
            "def test_odd(n, odd):\n    assert is_odd(n) == odd\n",
            "    (-1, True),\n",
            '@pytest.mark.parametrize(("n", "odd"), [\n    (-1, True),\n])',
        ),
        (
            "a_test.go",
            "package p\nfunc TestOdd(t *testing.T) {\n\ttests := []struct{ n int }{\n"
            "\t\t{n: 1},\nROW\t}\n}\n",
            "\t\t{\n\t\t\tn:    -1,\n\t\t},\n",
            "tests := []struct{ n int }{\n    { n: -1, },\n}",
        ),
        (
            "a.test.js",
            'it.each([\n  [1, true],\nROW])("odd %i", (n, odd) => {});\n',
            "  [-1, true],\n",
            "it.each([\n    [-1, true],\n])",
        ),
    ],
)
def test_of_an_old_table_only_the_new_rows_are_shown(path, template, row, shown):
    examples = examples_of(path, template.replace("ROW", row), template.replace("ROW", ""))
    assert examples.text == shown


def test_an_old_test_that_now_expects_the_opposite_is_shown():
    old = "def test_empty():\n    assert is_valid(EMPTY)\n"
    new = old.replace("assert", "assert not")
    assert examples_of("test_a.py", new, old).text == "assert not is_valid(EMPTY)"
    assert examples_of("test_a.py", new).text == ""  # a new test's title tells of it


def test_a_string_of_several_lines_keeps_its_spaces():
    test = 'def test_layout():\n    assert render() == """a\n      b"""\n'
    assert examples_of("test_a.py", test).text == 'assert render() == """a\n      b"""'


def test_what_does_not_fit_is_counted():
    lines = [f"    assert f({n}) == {n * 1000}\n" for n in range(10, 410)]
    examples = examples_of("test_a.py", "def test_many():\n" + "".join(lines))
    assert len(examples.text) <= MAX_CHARACTERS + 1
    assert examples.left_out == 400 - examples.text.count("assert") > 0
