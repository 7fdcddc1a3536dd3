import subprocess

import pytest
from armslength.shell.script_parser import commands_in, commands_in_example
from hypothesis import given, settings
from hypothesis import strategies as st


def runs_mypy(script):
    return any(command.starts_with(("mypy",)) for command in commands_in(script))


# Each is also run by bash, with a stand-in for mypy.
RUN_BY_BASH = [
    "mypy",
    "A=1 'my'py src 2>&1 | tail -5",
    "echo a; (cd . && { mypy; })",
    "echo $(mypy)",
    'echo "a `echo b` `mypy`"',
    "echo `echo b` `mypy`",
    "x=$(mypy) || true",
    "export X=${Y:-$(mypy)}",
    "cat <(mypy)",
    '[ -n "$(mypy)" ]',
    "for tool in echo mypy; do $tool; done",
    "echo a | while read -r line; do mypy; done",
    "if ! mypy; then echo failed; fi",
    "if false; then exit; else mypy; fi",
    "case a in\n a|b|c)\n mypy;;\nesac",
    "false || mypy",
    "false && echo a || mypy",
    "[ -f nothing ] && exit 1; mypy",
    "(exit); mypy",
    "check() { mypy; }; check",
    'run() { "$@"; }; run mypy src',
    "CHECK='mypy src'; $CHECK",
    "$(which mypy) src",
    "bash -c 'cd . && mypy'",
    """bash -euo pipefail -c "sh -c 'eval \\"mypy src\\"'" """,
    "bash <<'END'\nmypy\nEND",
    "cat <<END | bash\nmypy\nEND",
    "bash 2>/dev/null <<< mypy",
    "echo mypy | sh",
    "cat <<END\nIt's (a) $(mypy)\nEND",
    "cat <<END\n`mypy`\nEND",
    "cat <<'END' > a.txt; mypy\nit's (\nEND",
    "cat <<END 2>&1 | cat > a.txt && mypy\na\nEND",
    "cat <<A; cat <<-B\na\nA\n\tb\n\tB\nmypy",
    "echo \"$(cat <<'END'\nit's \"(\nEND\n)\" && mypy",
    "echo '<<END' $((1<<2))\nmypy\n",
    "echo a | cat | cat\nmypy 2>&1",
    "echo a |\n cat | cat # it's\nmypy > a.txt",
    "echo a | cat | grep in\nmypy 2>&1",
    "echo a\n\\mypy",
    "echo == types ==; mypy",
    "echo a$|cat; mypy",
    "time (mypy)",
    "trap 'mypy' EXIT",
    "mypy\necho 'unfinished",
    "env -u A B=1 timeout -k 1 60 nice -n 5 nohup mypy",
    "exec mypy",
    "command mypy",
    "echo a | xargs -n 1 -I{} mypy {}",
    "find . -maxdepth 0 -exec echo {} \\; -exec mypy {} +",
]
NOT_RUN_BY_BASH = [
    "echo mypy 'a; mypy' \"\\$(mypy)\" '`mypy`'",
    "echo a # ; mypy",
    "echo a \\\n mypy",
    "grep -r mypy nothing",
    "which mypy; command -v mypy; type mypy",
    "cat <<END\nmypy\n END\nmypy \\$(mypy)\nEND",
    "cat <<'END'\n$(mypy)\nEND",
    "cat <<END\nmypy",
    "cat > a.sh <<END\nmypy\nEND",
    "cat <<< mypy",
    "bash -c cat <<< mypy",
    "bash -n -c mypy",
    "bash -c 'echo' mypy",
    "echo mypy > a.txt | sh",
    "check() { mypy; }",
    "mypy() { echo; }; mypy",
    "exit 0\nmypy",
    "exec echo; mypy",
    "false && mypy",
    "true || mypy",
    "if false; then mypy; fi",
    "mypy; echo 'unfinished",
    "mypy; fi",
    "mypy (a)",
    "echo a(b)\nmypy",
    "if true; then\nmypy",
    "mypy=1",
    "echo > mypy",
]


@pytest.mark.parametrize("script", RUN_BY_BASH + NOT_RUN_BY_BASH)
def test_a_command_counts_as_run_just_when_bash_runs_it(script, tmp_path):
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/mypy").write_text(f"#!/bin/sh\ntouch {tmp_path}/ran\n")
    (tmp_path / "bin/mypy").chmod(0o755)
    env = {"PATH": f"{tmp_path}/bin:/usr/bin:/bin", "HOME": str(tmp_path)}
    subprocess.run(["bash", "-c", script], cwd=tmp_path, env=env, input=b"", capture_output=True)
    assert runs_mypy(script) == (tmp_path / "ran").exists() == (script in RUN_BY_BASH)


@pytest.mark.parametrize(
    "wrapper",
    [
        "sudo -u me -E",
        "/usr/bin/time -f %e",
        "uv run --frozen --with types-six -p 3.12 --",
        "uv --directory api run -m",
        "uv tool run --from mypy",
        "uvx",
        "poetry run python3.12 -W ignore -m",
        "pipenv run",
        "pdm run",
        "hatch -e lint run",
        "conda run -n dev",
        "pipx run --spec mypy==1.8",
        "npx -y -p tools",
        "bunx",
        "pnpm --filter web exec",
        "pnpm dlx",
        "yarn",
        "bundle exec",
        "python -m coverage run --source src -m",
        "/bin/zsh -lc",
    ],
)
def test_a_wrapper_runs_the_command_after_its_own_options(wrapper):
    assert commands_in(f"{wrapper} mypy")[-1].program == "mypy"
    assert runs_mypy(f"{wrapper} mypy")


@pytest.mark.parametrize(
    "script",
    [
        "pip install mypy",
        "python -m pip install mypy",
        "uv add mypy",
        "uv run --with mypy pytest",
        "yarn add mypy",
        "python -c 'import mypy' mypy",
        "python check.py -m mypy",
        "sudo -u mypy ls",
        "find . -name mypy",
    ],
)
def test_a_program_that_is_only_named_is_not_run(script):
    assert commands_in(script)
    assert not runs_mypy(script)


def test_commands_come_in_the_order_in_which_they_run():
    commands = commands_in("f() { d; }; b $(a) | c; f; sh -c 'e'")
    assert [command.program for command in commands] == ["a", "b", "c", "d", "sh", "e"]


def test_words_have_no_quotes_and_no_redirections():
    [command] = commands_in("""B=x; A=1 git commit > log -m "it's \\"$B\\"\n é" a\\ b $'c\\n' """)
    assert command.words == ("git", "commit", "-m", 'it\'s "x"\n é', "a b", "c\n")


@pytest.mark.parametrize(
    ("script", "proves"),
    [
        ("cd a && mypy 2>&1 && echo ok", True),
        ("echo a; mypy", True),
        ("cat a | mypy", True),
        ("a || b && mypy", True),
        ("bash -lc '(mypy)'", True),
        ("set -euo pipefail; mypy | tail; echo", True),
        ("bash -e -c 'mypy; echo'", True),
        ("mypy || exit 1; echo", True),
        ("[ -f a ] || exit 1; mypy", True),
        ("cd a && mypy 2>&1 | tail", False),
        ("mypy || true", False),
        ("a || mypy", False),
        ("mypy; echo $?", False),
        ("mypy &", False),
        ("! mypy", False),
        ("echo $(mypy)", False),
        ("if mypy; then echo; fi", False),
        ("for f in a; do mypy; done; echo", False),
        ("set -e; mypy | tail", False),
        ("set -e; mypy && echo; echo", False),
        ("set -e; { mypy; echo; } && echo", False),
        ("set -e; (mypy; echo) || exit 1", False),
        ("set -e; set +e; mypy; echo", False),
        ("set -e; bash -c 'mypy; echo'", False),
        ("bash -c mypy | tail", False),
        ("[ -f a ] && exit 0; mypy", False),
    ],
)
def test_whether_the_scripts_success_proves_a_commands(script, proves):
    [mypy] = [command for command in commands_in(script) if command.program == "mypy"]
    assert mypy.decides_status == proves


@pytest.mark.parametrize(
    ("script", "folder"),
    [
        ("cd a/b && cd ../c; ls", "a/c"),
        ("cd /work/a || exit 1; ls", "/work/a"),
        ("(cd a); cd b | cat; bash -c 'cd c'; ls", ""),
        ("cd a; cd b; cd -; ls", "a"),
        ("pushd a; popd; ls", ""),
        ("cd a && bash -c ls", "a"),
        ("D=a; cd $D; ls", "a"),
        ("cd $D; cd a; ls", None),
        ("cd; ls", None),
        ("cd a || cd b; ls", None),
        ("if [ -d a ]; then cd a; fi; ls", None),
    ],
)
def test_the_folder_follows_cd(script, folder):
    assert commands_in(script)[-1].folder == folder


def test_an_example_may_have_prompts_and_placeholders():
    commands = commands_in_example("$ gh pr view <PR number>\n$ sort <a >b")
    assert [command.words for command in commands] == [("gh", "pr", "view"), ("sort",)]


@pytest.mark.parametrize(
    "rest",
    [
        "echo " + "$(" * 1500 + "a" + ")" * 1500,
        "( " * 1500 + "a" + " )" * 1500,
        "a && " * 1500 + "a",
        "f() { f; f; }; f",
        "a=aa;" + "a=$a$a;" * 100,
        "eval " * 1000,
        "env " * 5000,
        "find . -exec " * 2000 + "a \\;",
        "for a in 1 2 3 4 5 6 7 8 9; do " * 12 + "a; " + "done; " * 12,
        "python -c 'open" + "(a)" * 20_000 + "'",
        "cat <<END\n" + "a" * 2_000_000,
        "echo \ud800\0\x1b",
    ],
    ids=lambda rest: ascii(rest[:12]),
)
def test_a_hostile_script_is_read_within_bounds(rest):
    commands = commands_in(f"mypy\n{rest}")
    assert commands[0].words == ("mypy",)
    assert sum(len(word) for command in commands for word in command.words) < 5_000_000


PIECES = [*"'\"`\\\n;|&(){}<>$#= ", "$(", "<<", "a", "-", "--", "if ", "for ", "cp ", "git ", "sh "]


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.lists(st.sampled_from(PIECES), max_size=25).map("".join))
def test_any_text_gives_commands_that_can_be_matched(script):
    for command in commands_in(script):
        assert not command.starts_with(("mypy", "src"))
        assert command.program != "mypy"
