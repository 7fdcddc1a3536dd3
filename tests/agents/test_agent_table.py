"""All that shared code knows about agents comes from their one table."""

import ast
import json
import re
import runpy
from pathlib import Path

import pytest
from armslength import trees
from armslength.agents import AGENTS, all_places, folders_for_a_skill, known_agents
from armslength.agents.agent import Agent, Events
from armslength.agents.places import SHARED_INSTRUCTIONS, Places, any_text
from armslength.audit.delivery import DeliveryAudit
from armslength.audit.home_files import user_level_files
from armslength.audit.screening import _search_script
from armslength.errors import InputError
from armslength.gateway.conversation import Conversation
from armslength.layers.in_repository import find_layer
from armslength.layers.masking import Mask
from armslength.layers.parts import find_parts
from armslength.layers.pieces import split_layer
from armslength.loading.inputs import read_inputs
from armslength.loading.load import load_study
from armslength.loading.secret_rule import without_secrets
from armslength.mining.history import History
from armslength.sandbox.sandbox_spec import Login
from armslength.sandbox.toolchains import CustomImage
from armslength.study.config import StudyConfig, TaskConfig
from armslength.trees import Entry
from armslength.work.changes import Changes
from armslength.work.container import is_agents_state
from armslength.work.own_work import own_work
from armslength.work.submission import Submission
from support.studies import ROOT, armslength

SOURCE = ROOT / "harness/armslength"
RULE = "Always name each helper after the bird that it most resembles."
SKILL = "---\ndescription: Sings a song on request.\n---\nWarm up with three slow scales.\n"


class Wren(Agent):
    """A made-up agent, which shares one folder of skills with a real one."""

    kind = "wren"
    providers = ("openai",)
    is_known = True
    places = Places(
        instructions=(r"WREN(\.mine)?\.md",),
        skills=(r"(~/)?\.(wren|agents)/skills/[^/]+/SKILL\.md",),
        settings=(r"\.wren/options\.json",),
        main_instructions=("WREN.md",),
        personal_instructions=("WREN.mine.md",),
        own_folders=(".wren",),
        skill_folders=(".wren/skills", ".agents/skills"),
        login_files=(".wren/login.json",),
        system_paths=("/etc/wren",),
        server_keys=("servers",),
        before_loaded_path=("Loaded ",),
    )

    def argv(self, config, access):
        return ["wren"]

    def environment(self, config, access):
        return {}

    def answer(self, transcript, changed_files):
        return ""


@pytest.fixture
def wren(monkeypatch):
    monkeypatch.setitem(AGENTS, "wren", Wren())


def tree(files):
    return trees.overlay({path: Entry.of(text.encode()) for path, text in files.items()})


def sent(*texts):
    return Conversation(requests=1, given=dict.fromkeys(texts))


def delivery(files, agent, *texts):
    parts = find_parts(tree(files), {}, agent)
    report = DeliveryAudit(agent, sent(*texts), Events()).report(parts, (), {}, [])
    return {part.name: part.state for part in report.parts}


def test_a_new_agent_can_be_named_in_a_study_and_is_in_the_schemas(wren, study):
    study.configure(agent='[agent]\nkind = "wren"')
    assert load_study(read_inputs(study.root, print)).config.agent.kind == "wren"
    schema = json.loads(runpy.run_path(ROOT / "tools/write_schemas.py")["schema_of"](StudyConfig))
    assert schema["$defs"]["AgentConfig"]["properties"]["kind"]["enum"] == list(AGENTS)
    study.configure(agent='[agent]\nkind = "robin"')
    with pytest.raises(InputError, match="'agent.kind' is 'robin'. It should be .* or 'wren'"):
        load_study(read_inputs(study.root, print))


def test_a_new_agents_layer_is_found_in_a_repository_and_its_login_is_not(wren):
    files = {
        "WREN.md": f"## Names\n{RULE}\n## Tests\nRun them.\n",
        ".wren/skills/sing/SKILL.md": SKILL,
        ".wren/login.json": "{}",
        "calc.py": "",
    }
    layer, notes = find_layer(tree(files))
    assert list(layer) == [".wren/skills/sing/SKILL.md", "WREN.md"]
    assert notes == [".wren/login.json is personal, and is left out"]
    assert set(split_layer(layer)) == {"Names", "Tests", "skill sing"}
    assert ".wren/login.json" not in without_secrets(tree(files), (), print)


def test_a_new_agents_delivery_is_audited(wren):
    files = {
        "WREN.md": RULE,
        ".agents/skills/sing/SKILL.md": SKILL,
        ".wren/options.json": '{"servers": {"birds": {"command": "birds"}}}',
    }
    assert delivery(files, "wren", RULE, "- sing: Sings a song on request.") == {
        "WREN.md": "whole",
        ".agents/skills/sing/SKILL.md": "listed",
        ".wren/options.json: birds": "missing",
    }
    assert set(delivery(files, "wren", "Hello.").values()) == {"missing"}


@pytest.mark.parametrize(
    ("path", "agent", "is_read"),
    [
        ("WREN.md", "codex", False),
        ("AGENTS.md", "wren", False),
        ("AGENTS.md", "codex", True),
        ("AGENTS.md", "claude", True),
        (".agents/skills/sing/SKILL.md", "wren", True),
        (".agents/skills/sing/SKILL.md", "codex", True),
        (".agents/skills/sing/SKILL.md", "claude", False),
    ],
)
def test_some_agents_may_share_a_path_that_others_do_not_read(wren, path, agent, is_read):
    [part] = find_parts(tree({path: SKILL}), {}, agent)
    assert part.flaw.startswith(f"{agent} does not look there") != is_read


def test_a_skill_gets_no_second_copy_for_an_agent_that_reads_the_first(wren):
    assert ".wren/skills" not in folders_for_a_skill()
    for agent in known_agents():
        assert set(agent.places.skill_folders) & set(folders_for_a_skill())


def test_a_new_agents_files_outside_the_layer_are_looked_for(wren):
    [leak] = user_level_files(sent("Loaded /home/agent/.wren/memory.md"), home={})
    assert "/home/agent/.wren/memory.md" in leak
    script = _search_script(CustomImage("own"), None)
    assert {'"$HOME"/.wren', "/etc/wren"} <= set(script.split())


def test_a_new_agents_paths_are_masked_from_judges(wren):
    mask = Mask(["sing"], "A task.")
    assert mask.text("Per .wren/skills/sing/a.md") == "Per resources/a.md"
    assert mask.hints_in("As WREN.md says")


def test_no_agents_own_files_count_as_work(wren):
    settings = {".wren/options.json": '{"hooks": {}}'}
    for agent in known_agents():
        [folder] = agent.places.own_folders
        after = tree({**settings, f"{folder}/state/last.json": "{}", "calc.py": ""})
        work = own_work(Changes(tree(settings), after, ()), Submission(TaskConfig(), {}, {}), "")
        assert list(work) == ["calc.py"]
        assert is_agents_state(Login(), f"/home/agent/{folder}/history")


def test_each_agents_personal_instructions_are_in_the_layer_though_git_ignores_them(project):
    names = all_places().personal_instructions
    project.write(".gitignore", "\n".join(names))
    for name in names:
        project.write(name, RULE)
    (project.home / "scratch").mkdir()
    history = History(project.root, project.home / "scratch")
    layer, _ = find_layer(history.work_tree(*all_places().in_project))
    assert {"AGENTS.override.md", *names} <= set(layer)


@pytest.mark.parametrize("agent", known_agents(), ids=lambda agent: agent.kind)
def test_an_agents_names_agree_with_its_patterns(agent):
    places = agent.places
    for name in places.instruction_names:
        assert places.kind_of(name) == "instructions"
    for folder in places.skill_folders:
        assert places.kind_of(f"{folder}/sing/SKILL.md") == "skill"
    for name in (*places.server_files, *places.personal_settings):
        assert places.kind_of(name) == "settings"
    assert places.kind_of(agent.subagent_file.format(name="helper")) == "subagent"


def test_an_unknown_kind_is_refused_with_those_that_exist(tmp_path):
    said = armslength("run", "--agent", "robin", cwd=tmp_path, status=2).stderr
    assert all(f"'{kind}'" in said for kind in ("robin", *AGENTS))
    with pytest.raises(InputError, match="has no agent 'robin'. It has claude, "):
        AGENTS["robin"]


def strings_in_code(path: Path):
    """Without docstrings, and with regular expressions read as plain text."""
    module = ast.parse(path.read_text("utf-8"))
    docstrings = {node.value for node in ast.walk(module) if isinstance(node, ast.Expr)}
    for node in ast.walk(module):
        is_text = isinstance(node, ast.Constant) and isinstance(node.value, str)
        if is_text and node not in docstrings:
            yield node.value.replace("\\", "")


def test_no_agents_path_or_kind_is_spelled_outside_its_folder():
    places = all_places()
    paths = {*places.in_project, *places.in_home, *places.system_paths} - {SHARED_INSTRUCTIONS}
    kinds = any_text(agent.kind for agent in known_agents())
    # As a path, as the whole string, or as one of the choices in a regular expression.
    spelled = re.compile(rf"(?<!\w){any_text(paths)}(?!\w)|^{kinds}$|[(:|]{kinds}[|)]")
    found = set()
    for path in SOURCE.rglob("*.py"):
        name = path.relative_to(SOURCE).as_posix()
        # A provider's set-up reads the settings of the user's own agent, outside any trial.
        if re.match(r"agents/|gateway/wire/\w+_setup", name):
            continue
        for text in strings_in_code(path):
            found.update((name, word) for word in spelled.findall(text))
    assert found == {
        ("study/config.py", "claude"),  # the default, which is part of the stored format
        ("cli/init_command.py", "CLAUDE.md"),  # an example for the user
        # How the names of their makers' models start.
        ("gateway/wire/google_provider.py", "gemini"),
        ("gateway/wire/anthropic_messages.py", "claude"),
        ("study/secret_settings.py", "(claude|"),
    }
