"""The rule for what is a secret, and the blanking of those that are passed on."""

import base64
import io
import json
import shlex
import subprocess
import tarfile
import tomllib
from urllib.parse import quote

import pytest
from armslength import trees
from armslength.errors import InputError
from armslength.loading.secret_rule import (
    refuse_secret_checks,
    refuse_secret_settings,
    with_secrets,
    without_secrets,
)
from armslength.study.config import AgentConfig
from armslength.study.ignored import ignored_files
from armslength.study.secret_values import BlankedStream, SecretValues
from armslength.trees import Entry
from hypothesis import given
from hypothesis import strategies as st

VALUE = "made-up-71c4e9"
SHAPED = "ghp_" + "Zq8Kd3" * 6
SKILL = "---\nname: ship\ndescription: Ships.\n---\nRun scripts/ship.sh.\n"


def screened(files, ignored=()):
    """The texts that stay, and the warnings."""
    tree, warnings = {}, []
    for path, content in files.items():
        text = json.dumps(content) if isinstance(content, dict) else content
        tree[path] = Entry.of(text.encode()) if isinstance(text, str) else text
    kept = without_secrets(tree, ignored, warnings.append)
    assert without_secrets(kept, ignored, lambda note: None) == kept  # once is enough
    return {path: entry.read().decode() for path, entry in kept.items()}, warnings


def server(**settings):
    return {"mcpServers": {"db": {"command": "db", **settings}}}


@pytest.mark.parametrize(
    ("path", "content"),
    [
        (".mcp.json", server(env={"DB_PASSWORD": VALUE})),
        (".mcp.json", server(env={"ANYTHING": SHAPED})),
        (".mcp.json", server(env={"TOKEN": "${TOKEN:-" + VALUE + "}"})),
        (".mcp.json", server(env={"HEADERS": json.dumps({"Authorization": f"Bearer {VALUE}"})})),
        (".mcp.json", server(headers={"Authorization": f"Bearer {VALUE}"})),
        (".mcp.json", server(headers={"X-Api-Key": VALUE})),
        (".mcp.json", server(headers={"Cookie": f"session={VALUE}"})),
        (".mcp.json", server(url=f"https://db.test/mcp?a=1&apiKey={VALUE}")),
        (".mcp.json", server(url=f"https://db.test/s/{'71c4e9ab' * 4}/mcp")),
        (".mcp.json", server(args=[f"postgres://app:{VALUE}@db/app"])),
        (".mcp.json", server(args=["--access-token", VALUE])),
        (".mcp.json", server(args=[f"--api-key={VALUE}"])),
        (".mcp.json", server(args=["run", "-e", f"SLACK_TOKEN={VALUE}"])),
        (".mcp.json", server(args=["--header", f"X-Api-Key:{VALUE}"])),
        (".mcp.json", server(args=["serve", "71c4e9ab" * 4])),
        (".mcp.json", server(args=["-k", "71c4e9ab-52b4-4d08-9e6a-b71c0d84f2a5"])),
        (".mcp.json", server(url="https://db.test/71c4e9ab-52b4-4d08-9e6a-b71c0d84f2a5/mcp")),
        (".mcp.json", server(args=[f"postgres://app:a/{VALUE}@db/app"])),
        (".mcp.json", server(env={"DB_PW": VALUE, "AWS_SECRET": f"/{'71c4e9Ab' * 4}"})),
        (".claude/settings.json", {"permissions": {"allow": [f"Bash(mysql -uroot -p{VALUE}:*)"]}}),
        (".claude/settings.json", {"permissions": {"allow": [f"Bash(sshpass -p {VALUE} ssh)"]}}),
        (".claude/skills/ship/dist/main.js", f"const key = '{SHAPED}';"),
        (".mcp.json", server(env={"API_KEY_PROD": VALUE, "SERVICE_CREDS": VALUE})),
        (".mcp.json", server(env={"LICENSE": "71c4e9ab-52b4-4d08-9e6a-b71c0d84f2a5"})),
        (".mcp.json", server(oauth={"clientSecret": VALUE})),
        (".mcp.json", f'\ufeff{{ // ours\n"env": {{"API_KEY": "{VALUE}",}} }}'),
        (".claude/settings.json", {"env": {"SENTRY_AUTH_TOKEN": VALUE}}),
        (".claude/settings.json", {"apiKeyHelper": f"echo {SHAPED}"}),
        (".claude/settings.json", {"hooks": [{"command": f"curl -u me:{VALUE} https://a.test"}]}),
        (".claude/settings.json", {"permissions": {"allow": [f"Bash(PGPASSWORD={VALUE} psql)"]}}),
        (".codex/config.toml", f'[mcp_servers.db]\nbearer_token = "{VALUE}"'),
        (".codex/config.toml", f'model = "m"\n# api_key = "{VALUE}"\n'),
        (".codex/agents/a.toml", f'[mcp_servers.db.env]\nDB_PASS = "{VALUE}"'),
        (".claude/agents/a.md", f"---\nmcpServers:\n  db:\n    env:\n      TOKEN: {VALUE}\n---\n"),
        (".claude/skills/ship/config.yaml", f"api_key: {VALUE}\n"),
        (".claude/skills/ship/.npmrc", f"//a.test/:_authToken={VALUE}\n"),
        ("CLAUDE.md", f"Log in with {SHAPED}."),
    ],
)
def test_M_a_secret_gives_way_to_a_name_and_the_file_stays(path, content):
    kept, [warning] = screened({path: content})
    for secret in ("71c4e9", SHAPED):
        assert secret not in kept[path] + warning
    assert path in warning and "--secret" in warning


@pytest.mark.parametrize(
    ("path", "content"),
    [
        ("skills/ship/accounts.json", {"user": "bob", "password": VALUE}),
        ("skills/ship/local.toml", f'api_key = "{VALUE}"'),
        ("skills/ship/env.local", f"ANYTHING={VALUE}"),
        ("skills/ship/data/state.json", {"cookies": [{"name": "SID", "value": VALUE}]}),
        (".mcp.json", server(args=["-u", "root", "-pHorse71c4e9"])),
        (".claude/settings.json", {"apiKeyHelper": f"echo {'71c4e9ab' * 4}"}),
    ],
)
def test_a_layer_that_git_ignores_whole_keeps_its_data_and_no_secret(path, content):
    plain = {"skills/ship/SKILL.md": SKILL, "skills/ship/styles.json": '{"key": "heading-level-1"}'}
    kept, [warning] = screened({**plain, path: content}, ignored=[*plain, path])
    assert "71c4e9" not in json.dumps(kept) + warning and path in warning
    assert plain.items() <= kept.items()


def test_a_check_may_look_for_passwords_and_may_hold_no_key():
    refuse_secret_checks({"clean": "! grep -r 'password=hunter22' ."})
    with pytest.raises(InputError, match="The check 'lint' holds") as error:
        refuse_secret_checks({"lint": f"GITHUB_TOKEN={SHAPED} lint"})
    assert SHAPED not in str(error.value)


def test_M_plain_settings_and_examples_keep_their_bytes():
    env = {"MAX_THINKING_TOKENS": "31999", "TOKEN": "${TOKEN}", "API_KEY": "<your key>"}
    env |= {"GOOGLE_APPLICATION_CREDENTIALS": "./gcp.json", "SORT_KEY": "created_at_desc"}
    env |= {"ANTHROPIC_MODEL": "claude-sonnet-5-5", "BASE_SHA": "a1b2" * 10}
    files = {
        ".mcp.json": json.dumps(server(env=env, headers={"Authorization": "Bearer ${T}"})),
        ".codex/config.toml": '# ours\n[mcp_servers.db]\nbearer_token_env_var = "DB_TOKEN"\n',
        ".claude/rules/secrets.md": "Never write password = 'hunter22', or AKIAIOSFODNN7EXAMPLE.",
        ".claude/skills/ship/.env.example": "TOKEN=",
        ".claude/skills/ship/tokens.json": '{"primary": "#ff0000"}',
    }
    assert screened(files) == (files, [])
    refuse_secret_settings(
        AgentConfig(env=env, args=["--max-turns", "9", "--append-system-prompt"])
    )


def test_M_each_agent_is_told_the_name_in_the_way_that_it_reads():
    codex = f"""
        [mcp_servers.a]
        env = {{ MODE = "test", A_TOKEN = "{VALUE}" }}
        [mcp_servers.b]
        http_headers = {{ Authorization = "Bearer {VALUE}", X-Api-Key = "{VALUE}" }}
    """
    claude = {"env": {"MODE": "test", "A_TOKEN": VALUE}}
    files = {".codex/config.toml": codex, ".claude/settings.json": claude}
    kept, _ = screened({**files, ".mcp.json": server(**claude)})
    assert json.loads(kept[".claude/settings.json"]) == {"env": {"MODE": "test"}}
    assert json.loads(kept[".mcp.json"]) == server(env={"MODE": "test", "A_TOKEN": "${A_TOKEN}"})
    a, b = tomllib.loads(kept[".codex/config.toml"])["mcp_servers"].values()
    assert a == {"env": {"MODE": "test"}, "env_vars": ["A_TOKEN"]}
    assert b["bearer_token_env_var"] == "B_TOKEN"
    assert b["env_http_headers"] == {"X-Api-Key": "B_X_API_KEY"}


def test_M_an_ignored_layer_is_still_a_layer_and_nothing_else_ignored_stays():
    layer = {
        "CLAUDE.md": "Read .claude/style.md.",
        ".claude/style.md": "Be brief.",
        ".claude/hooks/lint.py": "check(token=token, kind='access_token')",
        ".claude/skills/ship/SKILL.md": SKILL,
        ".claude/skills/ship/data/ports.json": "[80]",
        ".agents/skills/ship": Entry.link("../../.claude/skills/ship"),
    }
    cleaned = {
        "CLAUDE.local.md": f"Staging **password**: `{VALUE}`. Keep tokens: 3 at most.",
        ".mcp.json": server(env={"ODD": VALUE}),
        ".claude/skills/ship/scripts/ship.sh": f"export DEPLOY_TOKEN={VALUE}\nship\n",
        ".claude/hooks/tell.py": f"SLACK_TOKEN = '{VALUE}'\n",
    }
    names = (
        ".claude/history.jsonl .claude/scratch.md .codex/auth.json .claude/skills/ship/.env.prod"
    )
    private = dict.fromkeys([*names.split(), ".claude/skills/ship/gh-token.txt"], VALUE)
    private[".claude/hooks/secrets.sh"] = f"export ODD={VALUE}"
    files = layer | cleaned | private
    kept, warnings = screened(files, ignored=files)
    assert kept.keys() == layer.keys() | cleaned.keys() and VALUE not in str(kept)
    assert kept[".claude/hooks/lint.py"] == layer[".claude/hooks/lint.py"]
    assert {warning.split()[0] for warning in warnings} == cleaned.keys() | private.keys()


def test_M_a_tracked_skills_ignored_data_and_what_a_link_hides_are_left_out():
    files = {"SKILL.md": SKILL, "prod.cfg": VALUE, "dist/ship.json": "{}"}
    files |= {".env": Entry.link("local/vars"), "local/vars": VALUE, "a": Entry.link("prod.cfg")}
    kept, _ = screened(files, ignored={"prod.cfg", "dist/ship.json"})
    assert kept.keys() == {"SKILL.md", "dist/ship.json"}


@pytest.mark.parametrize("outer", [None, "*.key\n", "*.key\nskills/\n"])
def test_M_git_says_what_is_ignored_in_a_repository_or_outside_one(tmp_path, outer):
    skill = tmp_path / "skills/ship"
    (skill / "local").mkdir(parents=True)
    for name in ("SKILL.md", "local/a b", "a.key"):
        (skill / name).write_text("")
    (skill / ".gitignore").write_text("local/\n")
    if outer:
        subprocess.run(["git", "init", "-q", tmp_path], check=True)
        (tmp_path / ".gitignore").write_text(outer)
    found = ignored_files(skill, trees.files(trees.read_directory(skill)))
    assert found == {"local/a b", *(["a.key"] if outer == "*.key\n" else [])}


@pytest.mark.parametrize(
    "agent",
    [
        {"env": {"NPM_TOKEN": VALUE}},
        {"env": {"DATABASE": f"postgres://app:{VALUE}@db/app"}},
        {"env": {"ANTHROPIC_CUSTOM_HEADERS": f"Authorization: Bearer {VALUE}"}},
        {"args": ["--mcp-config", json.dumps(server(env={"API_KEY": VALUE}))]},
        {"command": ["sh", "-c", f"API_KEY={VALUE} bash run.sh"]},
        {"secrets": [SHAPED]},
    ],
)
def test_M_a_secret_in_the_agents_settings_is_refused_and_not_repeated(agent):
    with pytest.raises(InputError) as refusal:
        refuse_secret_settings(AgentConfig(**agent))
    assert VALUE not in str(refusal.value) and SHAPED not in str(refusal.value)


def test_M_the_flag_takes_names_alone_and_adds_to_the_studys():
    settings = {"agent": {"kind": "codex", "secrets": ["B"]}}
    assert with_secrets(settings, ["A"]) == {"agent": {"kind": "codex", "secrets": ["A", "B"]}}
    with pytest.raises(InputError, match="name alone") as refusal:
        with_secrets({}, [f"A={VALUE}"])
    assert VALUE not in str(refusal.value)


@given(st.lists(st.integers(0, 120)))
def test_a_secret_is_blanked_wherever_the_output_is_split(cuts):
    stream = BlankedStream(SecretValues({"SHORT": VALUE, "LONG": f"{VALUE}-and-more"}))
    text = f"a {VALUE}-and-more, b {VALUE}{VALUE} {'c' * 40} made-up {VALUE}".encode()
    edges = [0, *sorted(cuts), len(text) + 120]
    written = b"".join(stream.feed(text[a:b]) for a, b in zip(edges, edges[1:], strict=False))
    expected = text.replace(f"{VALUE}-and-more".encode(), b"*" * 23)
    assert written + stream.finish() == expected.replace(VALUE.encode(), b"*" * 14)


def test_other_spellings_are_blanked_and_json_stays_valid():
    value = 'odd"key/é\\71c4e9 &more'
    secrets = SecretValues({"ODD": value, "FLAG": "1"})
    document = {"n": 11, "plain": value, "inner": json.dumps([value]), "url": quote(value, safe="")}
    blanked = json.loads(secrets.blank_text(json.dumps(document)))
    assert blanked["n"] == 11 and "71c4e9" not in str(blanked)
    for before in ("", "a", "me:"):
        encoded = base64.b64encode(f"{before}{value}\n".encode())
        assert secrets.blank(encoded).count(b"*") >= 24


def test_a_secret_that_a_shells_quoting_splits_is_blanked_and_the_command_stays_whole():
    value = "pa$$-it's!71c4e9"
    command = """echo "pa"'$$-it'"'s"'!71c4e9' done"""
    assert shlex.split(command) == ["echo", value, "done"]
    blanked = json.loads(SecretValues({"A": value}).blank_text(json.dumps(command)))
    assert shlex.split(blanked) == ["echo", "*******'********", "done"]


def test_an_archive_is_blanked_in_names_links_and_contents(tmp_path):
    long = f"{'d' * 95}/{VALUE}"
    tree = {long: Entry.of(b"\0" + VALUE.encode()), "link": Entry.link(VALUE), "a": Entry.of(b"a")}
    trees.write_archive(tree, archive := tmp_path / "tree.tar")
    SecretValues({"A": VALUE}).blank_archive(archive)
    assert VALUE.encode() not in archive.read_bytes()
    with tarfile.open(fileobj=io.BytesIO(archive.read_bytes())) as tar:
        assert len(tar.getnames()) == 3
    kept, stars = trees.read_archive(archive), "*" * len(VALUE)
    assert kept[long.replace(VALUE, stars)].read() == b"\0" + stars.encode()
