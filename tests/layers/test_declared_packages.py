"""The packages that a layer declares: finding them, and using them offline in every arm."""

import json
import zipfile

import pytest
from armslength import trees
from armslength.layers.declared.declarations import find_declarations
from armslength.layers.parts import find_parts
from support.plugins import SERVER, SMALL, hooks, page, under, write_files

SKILL = ".claude/skills/draw"
INLINE = "# /// script\n# dependencies = [{}]\n# ///\n"


def declared(folder, files):
    layer = trees.files(trees.read_directory(write_files(folder, files)))
    found = find_declarations(find_parts(layer, {}, "claude"), layer)
    return [(each.language, *each.wanted, *(f"not {x}" for x in each.refused)) for each in found]


def test_a_skills_manifests_and_scripts_declare_libraries(tmp_path):
    lines = (
        "pillow>=10  # to draw\n--index-url https://a.invalid\n-e .\nb @ https://a.invalid/b.whl"
    )
    ranges = {"left-pad": "^1.3", "mine": "file:../mine", "theirs": "a/b", "up": ".."}
    files = {
        "SKILL.md": page("Draws."),
        "requirements.txt": lines,
        "package.json": {"dependencies": ranges, "devDependencies": {"jest": "29"}},
        "scripts/pyproject.toml": '[project]\nname = "a"\ndependencies = ["rich"]',
        "scripts/run.py": INLINE.format('"httpx<1"'),
        "templates/requirements.txt": "django",
    }
    assert declared(tmp_path, under(SKILL, files) | {"requirements.txt": "flask"}) == [
        ("Node", "left-pad@^1.3", "not mine@file:../mine", "not theirs@a/b", "not up@.."),
        (
            "Python",
            "pillow>=10",
            "not --index-url https://a.invalid",
            "not -e .",
            "not b @ https://a.invalid/b.whl",
        ),
        ("Python", "rich"),
        ("Python", "httpx<1"),
    ]


@pytest.mark.parametrize(
    ("command", "found"),
    [
        ("npx -y @a/b@latest --port 1", [("Node", "@a/b@latest")]),
        ("npx --package=a@2 b", [("Node", "a@2")]),
        ("npx -y github:a/b", [("Node", "not github:a/b")]),
        ("uvx a@1.2 --with b", [("Python", "a==1.2")]),
        ("uvx --python 3.11 --from a[cli] --with b c", [("Python", "a[cli]", "b")]),
        ("uv run --with a python x.py", [("Python", "a")]),
        ("node server.js", []),
    ],
)
def test_a_servers_command_declares_a_tool(tmp_path, command, found):
    program, *arguments = command.split()
    servers = {"mcpServers": {"s": {"command": program, "args": arguments}}}
    assert declared(tmp_path, {".mcp.json": servers}) == found


def test_a_hooks_npx_is_for_the_projects_own_program(tmp_path):
    settings = {"hooks": hooks("Stop", "npx tsc && npx -y a")}
    assert declared(tmp_path, {".claude/settings.json": settings}) == [("Node", "a@latest")]


def write_wheel(folder, name, code, needs="", program=""):
    metadata = f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n"
    files = {
        "METADATA": metadata + (f"Requires-Dist: {needs}\n" if needs else ""),
        "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        "RECORD": "",
        "entry_points.txt": f"[console_scripts]\n{program} = {name}:main\n" if program else "",
    }
    folder.mkdir(exist_ok=True)
    with zipfile.ZipFile(folder / f"{name}-1.0-py3-none-any.whl", "w") as wheel:
        wheel.writestr(f"{name}.py", code)
        for path, text in files.items():
            wheel.writestr(f"{name}-1.0.dist-info/{path}", text)


@pytest.fixture
def wheels(tmp_path, study):
    """The only index there is."""
    settings = f'no-index = true\nfind-links = ["{tmp_path / "wheels"}"]'
    write_files(tmp_path, {"uv.toml": settings})
    study.env["UV_CONFIG_FILE"] = str(tmp_path / "uv.toml")
    return tmp_path / "wheels"


@pytest.mark.slow_in_docker
def test_every_arm_gets_them_and_no_release_of_the_project(sandboxed_study, wheels):
    study = sandboxed_study
    write_wheel(wheels, "made_up_paint", "COLOUR = 'teal'", needs="made_up_calc")
    write_wheel(wheels, "made_up_calc", "THE_ANSWER = 1")
    study.write("benchmarks/double/base/pyproject.toml", '[project]\nname = "made-up-calc"')
    skill = {
        "SKILL.md": page("Draws."),
        "requirements.txt": "made-up-paint",
        "broken.py": INLINE.format('"made-up-absent"'),
    }
    write_files(study.root / "arms/skill/files" / SKILL, skill)
    study.agent("""
        python3 -c 'import made_up_paint as m; print(m.COLOUR)'
        python3 -c 'import made_up_calc' 2>/dev/null || echo no release
    """)
    study.configure("[checks]\nhas_it = \"python3 -c 'import made_up_paint' 2>&-\"")
    trials = study.run()["trials"]
    assert [study.transcript(arm) for arm in ("native", "skill")] == ["teal\nno release\n"] * 2
    assert [trial["checks"] for trial in trials] == [{"has_it": False}] * 2
    assert f"the packages of {SKILL}/broken.py are not installed" in study.stderr
    assert "no release of made-up-calc is installed" in study.stderr


@pytest.mark.slow
def test_servers_and_hooks_start_through_uv_offline(sandboxed_study, wheels):
    study = sandboxed_study
    serve = f"def main():\n    exec({SERVER!r}, {{}})\n"
    write_wheel(wheels, "made_up_server", serve, program="made-up-server")
    write_wheel(wheels, "made_up_ink", "COLOUR = 'indigo'")
    own = ["run", "--directory", "${CLAUDE_PLUGIN_ROOT}/own", "serve"]
    project = '[project]\nname = "a"\ndependencies = ["made-up-ink"]\nscripts = {serve = "a:main"}'
    script = INLINE.format('"made-up-ink"') + "import made_up_ink\nprint(made_up_ink.COLOUR)"
    files = SMALL | {
        ".mcp.json": {
            "tool": {"command": "uvx", "args": ["made-up-server@latest", "--flag"]},
            "own": {"command": "uv", "args": own},
        },
        "own/pyproject.toml": project,
        "own/src/a.py": f"import made_up_ink\n{serve}",
        "hooks/hooks.json": {"hooks": hooks("SessionStart", "${CLAUDE_PLUGIN_ROOT}/start")},
        "start": f"#!/usr/bin/env -S uv run --script\n{script}",
    }
    write_files(study.root / "arms/native/plugins/brand-kit", files)
    study.configure(agent="")
    assert study.trial()["delivery"] == "delivered"
    assert "indigo" in study.transcript() and "warning" not in study.stderr


@pytest.mark.slow
def test_real_npm_packages_work_offline_even_in_an_image_without_node(sandboxed_study):
    study = sandboxed_study
    memory = {"command": "npx", "args": ["-y", "@modelcontextprotocol/server-memory"]}
    files = SMALL | {
        ".mcp.json": {"memory": memory},
        "package.json": {"dependencies": {"left-pad": "1.3.0"}},
        "hooks/hooks.json": {"hooks": hooks("SessionStart", "node ${CLAUDE_PLUGIN_ROOT}/a.mjs")},
        "a.mjs": "import pad from 'left-pad'\nconsole.log(pad('padded', 9, '#'))",
    }
    write_files(study.root / "arms/native/plugins/brand-kit", files)
    study.configure(agent="")
    assert study.trial()["delivery"] == "delivered"
    events = [json.loads(line) for line in study.transcript().splitlines()]
    assert "###padded\n" in [event.get("stdout") for event in events]
    assert "warning" not in study.stderr
