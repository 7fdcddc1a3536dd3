"""Reading plugins from disk, with no sandbox."""

import json

import pytest
from armslength import trees
from armslength.agents.claude_plugins.components import components_of
from armslength.agents.claude_plugins.plugin import Plugin
from armslength.compare.plugins.tested_plugin import TestedPlugin as Named
from armslength.compare.skills.prompt_files import read_prompts
from armslength.errors import InputError
from armslength.layers.masking import Mask
from armslength.loading.inputs import read_inputs
from armslength.loading.load import load_study
from armslength.loading.plugin_copies import PluginCopies, PluginFlags
from armslength.trees import Entry
from hypothesis import given
from hypothesis import strategies as st
from support.plugins import (
    MANIFEST,
    MARKETPLACE,
    SMALL,
    WHOLE,
    marketplace,
    option,
    page,
    under,
    write_files,
)

KEY = "sk-ant-api03-" + "Zq8v1Kp3Xw7Lm2Nb5Rt9Yc4Hd6Jf0Gs" * 3
FIELDS = ("skills", "commands", "agents", "hooks", "mcpServers", "lspServers", "outputStyles")
WORDS = st.sampled_from([*FIELDS, "name", "source", "./", "./pages/state.md", "../x", "server.py"])
ANY_JSON = st.recursive(
    st.none() | st.booleans() | WORDS,
    lambda inner: st.lists(inner) | st.dictionaries(WORDS, inner),
    max_leaves=4,
)
ANY_MANIFEST = st.dictionaries(st.sampled_from([*FIELDS, "userConfig", "dependencies"]), ANY_JSON)


def named(place, said=None, **flags):
    said = [] if said is None else said
    return Named.named(str(place), PluginCopies(PluginFlags(**flags), said.append, said.append))


def test_a_plugin_is_read_through_the_marketplace_that_lists_it(tmp_path):
    listing = marketplace({"name": "kit", "source": "kit", "commands": ["./more.md"]})
    listing["metadata"] = {"pluginRoot": "./plugins"}
    shared = {"shared/type/SKILL.md": page("Is shared."), "plugins/kit/more.md": page("More.")}
    market = write_files(
        tmp_path / "m", under("plugins/kit", SMALL) | {MARKETPLACE: listing} | shared
    )
    write_files(tmp_path, {"private.md": "Not the plugin's"})
    (market / "plugins/kit/skills/type").symlink_to("../../../shared/type")
    (market / "plugins/kit/notes.md").symlink_to(tmp_path / "private.md")
    said = []
    for place in (market / "plugins/kit", market, f"kit@{market}"):
        found = named(place, said)
        assert found.plugin.id == "kit@acme" and "notes.md" not in found.plugin.files
        labels = {part.labels[0] for part in found.components}
        assert labels == {"brand-kit:logo", "brand-kit:type", "brand-kit:more"}
    assert "notes.md links outside, and is left out" in said[0]


@pytest.mark.parametrize(
    ("files", "name", "words"),
    [
        ({"README.md": ""}, "", "has nothing that claude loads"),
        (
            {".claude-plugin/agents/a.md": page("A."), MANIFEST: {"name": "a"}},
            "",
            "and not inside it",
        ),
        (under("a", SMALL), "", "is no plugin, but holds 1"),
        (SMALL | {MANIFEST: "{} // a comment"}, "", "plugin.json is not a JSON object: Extra"),
        (SMALL | {MANIFEST: {"name": "../up"}}, "", "cannot be a plugin's name"),
        ({MARKETPLACE: marketplace({"name": "a", "source": {}})}, "a@", "Nothing is downloaded"),
        ({MARKETPLACE: marketplace({"name": "a", "source": "../b"})}, "", "holds none of their"),
    ],
)
def test_what_is_no_plugin_is_refused_with_the_remedy(tmp_path, files, name, words):
    with pytest.raises(InputError, match=words):
        named(f"{name}{write_files(tmp_path, files)}")


@given(ANY_MANIFEST, ANY_MANIFEST)
def test_a_manifest_of_any_shape_can_be_read(manifest, entry):
    texts = {**WHOLE, MANIFEST: manifest}
    files = {
        p: Entry.of((t if isinstance(t, str) else json.dumps(t)).encode()) for p, t in texts.items()
    }
    plugin = Plugin("a", "m", files, entry)
    assert all(part.labels or part.flaw for part in components_of(plugin))
    assert all("@" in each for each in plugin.dependencies) and plugin.files_without_evals


def test_secrets_are_taken_out_of_settings_of_any_name(tmp_path):
    servers = {
        "a": {"command": "a", "env": {"DB_PASSWORD": "hunter2-Zq8v1", "T": "${user_config.token}"}}
    }
    manifest = {"name": "kit", "mcpServers": "./tools/a.json"}
    manifest["userConfig"] = {"token": option(sensitive=True)}
    files = {MANIFEST: manifest, "tools/a.json": servers, ".env": KEY, "notes.md": KEY}
    plugin = named(write_files(tmp_path, files)).plugin
    stored = b"".join(entry.read() for entry in trees.files(plugin.files).values())
    assert b"hunter2" not in stored and KEY.encode() not in stored and ".env" not in plugin.files
    assert b"${user_config.token}" in stored and plugin.manifest == manifest


def test_options_keep_their_types_and_a_secret_one_is_refused(tmp_path):
    options = {"n": option(type="number"), "tone": option(), "token": option(sensitive=True)}
    plugin = named(write_files(tmp_path, SMALL | {MANIFEST: {"name": "a", "userConfig": options}}))

    def saved(*flags):
        copies = PluginCopies(PluginFlags(options=flags), print, print)
        copies.refuse_unknown_options([plugin.plugin])
        settings = copies.arm_folders([plugin.plugin])["home/.claude/settings.json"]
        return json.loads(settings.read())["pluginConfigs"]["a@local"]["options"]

    assert saved("n=3", "tone=3") == {"n": 3, "tone": "3"}
    refusals = {"token=a": "give --secret", "n=x": "a number", "tome=a": "n, token, tone"}
    for wrong, words in refusals.items():
        with pytest.raises(InputError, match=words):
            saved(wrong)


def test_its_evals_are_read_and_left_out_wherever_they_are(tmp_path):
    evals = {"evals": [{"prompt": "Draw the logo."}, {"query": "Hello", "should_trigger": False}]}
    files = SMALL | {
        MANIFEST: {"name": "kit", "experimental": {"evals": "./checks"}},
        "checks/one/case.yaml": "execution: {prompt: Make a poster.}",
        "skills/logo/evals/evals.json": evals,
        "skills/judge/SKILL.md": page(
            "Judges.", "Apply rubric.md, and then run what is in tests/."
        ),
        "skills/judge/rubric.md": "Is for its own work.",
        "tests/eval-cases/one.md": "Is for its authors.",
    }
    said = []
    found = named(write_files(tmp_path, files))
    prompts = found.own_prompts(said.append)
    assert [prompt.text for prompt in prompts] == ["Make a poster.", "Draw the logo."]
    assert "trigger queries" in said[0]
    kept = trees.files(found.without_answer_keys(prompts, (), print).plugin.files)
    assert set(kept) == {*SMALL, "skills/judge/SKILL.md", "skills/judge/rubric.md"}


def test_a_cases_limits_are_kept_or_named(tmp_path):
    fields = "max_turns: 4\ntimeout_seconds: 90\nallowed_tools: [Read, 'Bash(git *)', mcp__a__b]"
    fields += "\ndisallowed_tools: Write, Edit\nmodel: haiku\nruns: 2"
    grader = "---\ntype: llm\nweight: 3\n---\nIt is short."
    write_files(tmp_path, {"a/prompt.md": f"---\n{fields}\n---\nGo", "a/graders/g.md": grader})
    said = []
    [prompt] = read_prompts(tmp_path, said.append)
    limits = {"turns": 4, "tools": ["Read", "Bash"], "denied_tools": ["Write", "Edit"]}
    assert prompt.limits.task_settings == {"timeout_s": 90, "agent_limits": limits}
    for warning, words in zip(
        said, ("'model'", "'runs'", "'weight'", "allowed whole"), strict=True
    ):
        assert words in warning
    write_files(tmp_path, {"a/prompt.md": "---\nmax_turns: many\n---\nGo"})
    with pytest.raises(InputError, match="'max_turns'"):
        read_prompts(tmp_path, print)


@pytest.mark.slow
def test_an_agent_that_cannot_keep_a_tasks_limits_says_so(study):
    study.write("benchmarks/double/task.toml", "[agent_limits]\nturns = 2")
    [warning] = study.run()["warnings"]
    assert "command agent cannot be held to a task's tools and turns" in warning


@pytest.mark.parametrize(
    ("files", "words"),
    [
        (SMALL, "plugin.json would be ignored"),
        (
            under(
                "m", under("a", SMALL) | {MARKETPLACE: marketplace({"name": "a", "source": "./a"})}
            ),
            "is a marketplace",
        ),
    ],
)
def test_an_arms_plugins_have_a_folder_each(study, files, words):
    write_files(study.root / "arms/native/plugins", files)
    with pytest.raises(InputError, match=words):
        load_study(read_inputs(study.root))


def test_a_plugins_name_is_masked_unless_honest_work_has_it():
    mask = Mask(["logo"], "Draw.", ["sparkle"])
    told = "/sparkle:logo wrote ~/.claude/plugins/cache/m/sparkle/1.0/a and docs/sparkle/b"
    assert mask.text(told) == "/logo wrote ~/resources/a and docs/resources/b"
    assert mask.text("Stars sparkle: brightly") == "Stars sparkle: brightly"
    assert mask.hints_in("Stars sparkle")
    assert Mask([], "Fix src/sparkle/a.py", ["sparkle"]).text("src/sparkle/b") == "src/sparkle/b"
