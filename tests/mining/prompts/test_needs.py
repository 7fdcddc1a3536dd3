"""What a commit's tests need from its fix, in each language."""

import pytest
from armslength.mining.prompts.code_change import CodeChange, FileVersions
from armslength.mining.prompts.needs import find_needs


def needs_of(path, old, new, test, elsewhere=(), snapshot=""):
    stem, _, suffix = path.rpartition(".")
    tests = [FileVersions(f"{stem}_test.{suffix}", "", test)]
    code = CodeChange([FileVersions(path, old, new)], tests, [FileVersions("a.snap", "", snapshot)])
    return find_needs(code, set(elsewhere).intersection)


@pytest.mark.parametrize(
    ("path", "old", "new", "test", "signatures"),
    [
        (
            "calc.py",
            "class Box:\n    def open(self): ...\n",
            "LIMIT = 3\nUNUSED = 4\nclass Box:\n    depth: int = 0\n"
            "    def open(self,  # why\n      *, force=False) -> bool:\n        return force\n",
            "from calc import Box, LIMIT\nUNUSED = 1\nassert Box(depth=LIMIT).open(force=True)\n",
            ["LIMIT = 3", "depth: int = 0", "def open(self, *, force=False) -> bool"],
        ),
        (
            "calc.py",  # standard names, and a parameter that the tests leave alone
            "def mode(path): ...\n",
            "def mode(path, follow=True):\n    result = path.stat().st_mode\n    return result\n",
            "import calc\nresult = calc.mode(file)\nassert result == file.stat().st_mode\n",
            [],
        ),
        (
            "match.ts",  # a new type in a signature, and one in that
            "",
            "export type Hit = false | string;\nexport type Matcher = (path: string) => Hit;\n"
            "export function matcher(): Matcher { return () => false; }\n",
            "import { matcher } from './match';\nmatcher();\n",
            [
                "type Hit = false | string",
                "type Matcher = (path: string) => Hit",
                "function matcher(): Matcher",
            ],
        ),
        (
            "object.rs",  # a test implements the method, and does not call it
            "pub trait Object {}\n",
            "pub trait Object {\n    fn rank(&self) -> u8 { 0 }\n}\n",
            "impl Object for Own {\n    fn rank(&self) -> u8 { 1 }\n}\n",
            ["fn rank(&self) -> u8"],
        ),
        (
            "calc.ts",
            "export interface Options { a: 1 }\n",
            "export interface Options { a: 1; retries?: number }\nfunction local() {}\n"
            "export const halve = (n: number): number => n / 2 + new ArrayBuffer(1).byteLength;\n",
            "import { halve } from './calc';\nlocal(f({ retries: halve(4) }).byteLength);\n",
            ["retries?: number", "const halve = (n: number): number"],
        ),
        (
            "Button.tsx",
            "",
            "export function Button({ label }: Props) { return <b>{label}</b>; }\n",
            "import { Button } from './Button';\nrender(<Button label='a' />);\n",
            ["function Button({ label }: Props)"],
        ),
        (
            "calc.js",
            "",
            "function halve(n) { return n / 2; }\nmodule.exports = { halve };\n",
            "const calc = require('./calc');\ncalc.halve(4);\n",
            ["function halve(n)"],
        ),
        (
            "calc.go",
            "package c\ntype Box struct{}\nfunc Open(a int) {}\nfunc Shut(a int) {}\n",
            "package c\ntype Box struct {\nDepth int\nname string\n}\n"
            "func Open(a int) error { return nil }\nfunc Shut(b int) {}\nfunc got() {}\n",
            "package c\nfunc TestA(t *T) {\nrow := struct{ name string }{}\n"
            "got := Open(Box{Depth: 1}.Depth)\nShut(got, row.name)\n}\n",
            ["Depth int", "func Open(a int) error"],
        ),
        (
            "calc.rs",
            "pub enum Kind { A }\n",
            "pub enum Kind { A, B(u8) }\nimpl Kind {\n pub fn is_b(&self) -> bool { true }\n}\n"
            "fn result() {}\n",
            "#[test]\nfn b() {\n let result = 1;\n assert!(Kind::B(result).is_b());\n}\n",
            ["B(u8)", "pub fn is_b(&self) -> bool"],
        ),
    ],
)
def test_only_what_the_fix_defines_and_the_tests_use_is_needed(path, old, new, test, signatures):
    needs = needs_of(path, old, new, test)
    assert [each.definition.signature for each in needs.definitions] == signatures
    assert not (needs.private or needs.keys or needs.messages)


@pytest.mark.parametrize(
    ("path", "new", "test"),
    [
        ("a.py", "def _half(n): ...\n", "patch('pkg.a._half')\n"),
        ("a.go", "package a\nfunc half() {}\n", "package a\nfunc TestA() { half() }\n"),
        ("a.rs", "pub(crate) fn half() {}\n", "fn a() { assert!(half()); }\n"),
        ("a.ts", "export class A { private half() {} }\n", "(a as any).half();\n"),
    ],
)
def test_a_private_name_is_known_as_one(path, new, test):
    [needed] = needs_of(path, "", new, test).private
    assert "half" in needed.definition.name


def test_keys_and_messages_are_needed_unless_the_project_had_them():
    new = (
        "if env['CALC_MODE'] or h['content-type'] or tags['calc.hooks']:\n"
        "    raise Error(f'{n} must not ' 'be negative')\n"
        "raise Error('nobody compares this one')\n"
    )
    test = "run('CALC_MODE', 'content-type', 'calc.hooks')\nraises(Error, match='negative')\n"
    needs = needs_of("a.py", "", new, test, elsewhere=["content-type"])
    assert needs.keys == ["CALC_MODE", "calc.hooks"]
    assert needs.messages == ["{n} must not be negative"]


def test_an_option_is_needed_as_the_tests_spell_it():
    new = "pub struct Args {\n/// Show what would be done, and do none of it\npub dry_run: bool }\n"
    test = 'fn a() { run("--dry-run"); }\n'
    needs = needs_of("a.rs", "pub struct Args {}\n", new, test)
    assert (needs.keys, needs.unstated) == (["--dry-run"], [])
    help_text = "--dry-run  Show what would be done, and do none of it"
    assert needs_of("a.rs", "pub struct Args {}\n", new, test, snapshot=help_text).unstated


@pytest.mark.parametrize(
    ("path", "test", "titles"),
    [
        ("a.py", "def helper(): ...\ndef test_it_adds():\n    'Sums.'\n", [("_it_adds", "Sums.")]),
        ("a.js", "describe('sum', () => { it.each([1])('adds %d', f); });", [("adds %d", "sum")]),
        (
            "a.go",
            'package a\n// TestSum adds.\nfunc TestSum(t *T) { t.Run("of none", f) }\n',
            [("Sum", "adds."), ("of none", "Sum")],
        ),
        ("a.rs", "fn helper() {}\n/// Sums.\n#[tokio::test]\nfn adds() {}\n", [("adds", "Sums.")]),
    ],
)
def test_the_titles_of_new_tests_are_read(path, test, titles):
    found = CodeChange([], [FileVersions(path, "", test)], []).titles
    assert [(each.title, each.comment or each.group) for each in found] == titles


@pytest.mark.parametrize("suffix", ["py", "ts", "js", "go", "rs", "rb"])
def test_code_that_does_not_parse_needs_nothing(suffix):
    broken = "def (\ud800 class { func fn export \0 '\r\n" * 50 + "(" * 5000
    assert not needs_of(f"a.{suffix}", "", broken, "x = (\n").definitions
