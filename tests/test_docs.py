"""The manual's commands. Each must parse, and those that need nothing from outside are run."""

import json
import os
import pty
import re
import shlex
import subprocess
from itertools import takewhile

import pytest
import typer
from armslength import cli
from support.studies import FIX, PROGRAM, ROOT, armslength

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
# A provider, a hub, a cluster, Harbor's jobs, an image or a published table.
FROM_OUTSIDE = re.compile(r"--model|--scheduler|import |jobs/|--image|baseten|supabase")


def commands_in(text):
    lines = text.replace("\\\n", " ").splitlines()
    found = (re.search(r"(?:^\s*|bootstrap |&& |v1 )(armslength [a-z].*)", line) for line in lines)
    return [match[1] for match in found if match]


def commands_of(page):
    return commands_in("".join(re.findall(r"(?ms)^```sh\n(.*?)^```", page.read_text())))


def test_every_command_in_the_manual_and_in_the_help_is_understood():
    known = typer.main.get_command(cli.whole_app()).commands
    lines = [line for page in PAGES for line in commands_of(page)]
    for name, command in known.items():
        own = commands_in(command.help)
        assert any(line.split()[1] == name for line in own), f"{name} has no example"
        lines += own
    assert len(lines) > 80
    for line in lines:
        words = shlex.split(line, comments=True)
        _, name, *arguments = takewhile(lambda word: word not in (">", "&&"), words)
        known[name].make_context(name, arguments)


def test_the_help_lists_each_command_once_under_what_it_is_for(tmp_path):
    text = armslength("--help", cwd=tmp_path).stdout
    listed = re.findall(r"(?m)^  ([a-z]+)  +[A-Z]", text)
    assert sorted(listed) == sorted(typer.main.get_command(cli.whole_app()).commands)
    assert re.search(r"Read and share results:\n  report ", text)


def test_every_flag_that_a_message_names_exists():
    commands = typer.main.get_command(cli.whole_app()).commands.values()
    known = {flag for command in commands for each in command.params for flag in each.opts}
    advice = re.compile(r"\s(?:[Uu]se|[Aa]dd|[Gg]ive|[Rr]aise|with|needs|or|and) (--\w[\w-]*)")
    sources = (path.read_text() for path in ROOT.glob("harness/**/*.py"))
    named = {flag for text in sources for flag in advice.findall(text)}
    assert len(named) > 15
    assert named <= known


def test_links_lead_to_files_and_headings():
    def anchors(page):
        headings = re.findall(r"(?m)^#+ (.*)", page.read_text())
        return {re.sub(r"[^\w\- ]", "", each.lower()).replace(" ", "-") for each in headings}

    for page in PAGES:
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists() and (not anchor or anchor in anchors(target)), (
                page,
                path,
                anchor,
            )


def run_page(name, folder, env=(), **names):
    lines = [line for line in commands_of(ROOT / name) if not FROM_OUTSIDE.search(line)]
    assert lines
    for line in lines:
        for placeholder, value in names.items():
            line = line.replace(placeholder, value)
        done = subprocess.run(
            line.replace("armslength", shlex.join(PROGRAM), 1),
            shell=True,
            cwd=folder,
            env={**os.environ, "DOCKER_HOST": "unix:///nonexistent", **dict(env)},
            capture_output=True,
            text=True,
        )
        is_gate = "--require" in line or "--fail-on" in line
        assert done.returncode in (0, is_gate), f"{line}\n{done.stderr}"


@pytest.mark.slow
def test_the_pages_on_results_run_as_written(study):
    for number in range(10):
        study.add_quick_task(f"task-{number}")
    study.write("arms/mine/files/AGENTS.md", "Multiply.")
    study.agent(f"[ ! -e AGENTS.md ] || {FIX}")
    chosen = [f"--task=task-{number}" for number in range(3)]
    first, second = (study.run(*chosen)["run"] for _ in range(2))
    rows = [{"task": task, "score": task % 2} for task in range(3)]
    for arm in "ab":
        study.write(f"{arm}.jsonl", "\n".join(json.dumps({**row, "arm": arm}) for row in rows))
    study.write("results.csv", "task,arm,score\n1,baseline,0\n1,skill,1\n")
    for page in ("analyze", "report", "paper", "planning"):
        names = {"RUN1": first, "RUN2": second, "results/2026*": "results/2*"}
        run_page(f"docs/{page}.md", study.root, **names)


@pytest.mark.slow
def test_the_page_on_search_runs_as_written(tmp_path):
    (tmp_path / "attempts.csv").write_text("setting,attempt,score\na,1,0.5\n")
    run_page("docs/search.md", tmp_path)


def test_the_shell_completes_commands_and_flags(tmp_path):
    def completed(line):
        words = {"COMP_WORDS": line, "COMP_CWORD": str(line.count(" "))}
        env = {**os.environ, **words, "_ARMSLENGTH_COMPLETE": "complete_bash"}
        program = os.path.join(os.path.dirname(PROGRAM[0]), "armslength")
        return subprocess.run([program], env=env, capture_output=True, text=True).stdout.split()

    assert completed("armslength s") == ["search", "summarize"]
    assert completed("armslength run --sa") == ["--sandbox"]
    (tmp_path / "arms/mine").mkdir(parents=True)
    assert completed(f"armslength run --study {tmp_path} --arm m") == ["mine"]
    assert "--install-completion" in armslength("--help", cwd=tmp_path).stdout


@pytest.mark.parametrize(("no_color", "is_red"), [("", True), ("1", False)])
def test_no_color_is_honoured_in_a_terminal(tmp_path, no_color, is_red):
    ours, theirs = pty.openpty()
    env = {**os.environ, "TERM": "xterm", "NO_COLOR": no_color}
    subprocess.run([*PROGRAM, "summarize"], cwd=tmp_path, env=env, stderr=theirs)
    assert (b"\x1b[31m" in os.read(ours, 4096)) == is_red
