"""Text that two instruction files share counts as often as the real agent sends it."""

import json

import pytest
from armslength.compare.ablation_design import tokens_of
from armslength.gateway.request_log import read_requests
from armslength.layers.always_sent import sent_parts
from armslength.layers.token_estimate import estimate_tokens
from armslength.loading.load import load_study
from armslength.run.planning.controls import with_controls
from armslength.trees import read_directory

RULE = "Always name each helper after the bird that it most resembles."
TEXT = f"# Rules\n\n{RULE}\n" + "".join(f"- Sing {n} notes before line {n}.\n" for n in range(40))
LINK = "-> "
# The agent, its layer, and how often it sends the text.
LAYERS = {
    "link": ("claude", {"AGENTS.md": TEXT, "CLAUDE.md": f"{LINK}AGENTS.md"}, 1),
    "copy": ("claude", {"AGENTS.md": TEXT, "CLAUDE.md": TEXT}, 1),
    "two-copies": ("claude", {"CLAUDE.md": TEXT, ".claude/CLAUDE.md": TEXT}, 2),
    "longer-copy": ("claude", {"AGENTS.md": TEXT, "CLAUDE.md": f"Hum.\n{TEXT}"}, 1),
    "other-ending": ("claude", {"AGENTS.md": f"{TEXT}Sing.", "CLAUDE.md": f"{TEXT}Hum."}, 1),
    "import": ("claude", {"AGENTS.md": TEXT, "CLAUDE.md": "@AGENTS.md"}, 1),
    "copy-and-import": ("claude", {"AGENTS.md": TEXT, "CLAUDE.md": f"@AGENTS.md\n\n{TEXT}"}, 2),
    "linked-rule": (
        "claude",
        {"CLAUDE.md": TEXT, ".claude/rules/a.md": f"{LINK}../../CLAUDE.md"},
        1,
    ),
    "shadowed": ("claude", {"AGENTS.md": TEXT, ".claude/CLAUDE.md": "Hum."}, 0),
    "blank": ("claude", {"AGENTS.md": TEXT, "CLAUDE.md": "\n"}, 1),
    "override": ("codex", {"AGENTS.md": TEXT, "AGENTS.override.md": TEXT}, 1),
    "link-for-codex": ("codex", {"AGENTS.md": TEXT, "CLAUDE.md": f"{LINK}AGENTS.md"}, 1),
}
QUICK = ("link", "two-copies")


def write_layer(study, files):
    root = study.root / "arms/layered/files"
    for path, text in files.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        if text.startswith(LINK):
            (root / path).symlink_to(text.removeprefix(LINK))
        else:
            (root / path).write_text(text)
    return read_directory(root)


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=() if name in QUICK else pytest.mark.slow) for name in LAYERS]
)
def test_the_audit_counts_what_the_requests_have(study, name):
    agent, files, times = LAYERS[name]
    study.configure(agent=f'[agent]\nkind = "{agent}"')
    study.write("arms/layered/arm.toml", 'accept_cuts = ["AGENTS.md"]')
    write_layer(study, files)
    study.run("--arm", "layered")
    first = next(read_requests(study.folder("layered")))["body"]
    assert json.dumps(first).count(RULE) == times
    tokens = sum(part["tokens"] for part in study.record("layered")["parts"])
    assert tokens == pytest.approx(times * estimate_tokens(TEXT, agent), abs=10)


@pytest.mark.parametrize("name", LAYERS)
def test_a_placebo_and_an_ablation_count_the_same(study, name):
    agent, files, times = LAYERS[name]
    layer = write_layer(study, files)
    assert sum(part.text.count(RULE) for part in sent_parts(layer, {}, agent)) == times
    assert tokens_of(layer, agent) == pytest.approx(times * estimate_tokens(TEXT, agent), abs=10)
    controlled = with_controls(load_study(read_directory(study.root)), ["placebo"], (), agent)
    placebo = controlled.arms["placebo"]
    size = len(placebo.preamble) + sum(e.size for e in controlled.trees[placebo.files].values())
    assert size == pytest.approx(times * len(TEXT), abs=15)
