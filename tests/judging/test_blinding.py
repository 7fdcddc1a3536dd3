"""What a judge is shown of a trial, and whether it tells the side."""

import gzip
import io
import json
import zipfile
from itertools import product
from types import SimpleNamespace

import pytest
import typst
from armslength.analysis.preference import SHARE_FOR_A, decided
from armslength.judging.kits import Kit, TaskInputs
from armslength.judging.outputs import MAX_FILES, gives_away, mask_for, outputs_of
from armslength.judging.pairing import Blinding
from armslength.layers.masking import Mask
from armslength.results.judgements import JudgedPair, Vote
from armslength.run.stored.store import RunStore
from armslength.study.config import TaskConfig
from armslength.trees import Entry
from support.studies import armslength

SKILL = {
    "SKILL.md": "---\nname: brand-kit\ndescription: Brands things.\n---\nUse the logo.\n",
    "assets/logo.webp": "RIFF\0logo",
    "assets/data.json": "{}",
    "assets/font.woff": "wOFF\0",
    "assets/theme.css": "@font-face { src: url(font.woff) }",
    "terms.md": "The terms.",
}
AGENT = """\
S=.claude/skills/brand-kit
case "$(cat)" in
copy) cp $S/assets/{logo.webp,data.json} $S/{terms,SKILL}.md .; ln -s $S/assets/font.woff f.woff;;
link) test -d $S && echo "<link href='$S/assets/theme.css'>" >index.html;;
log) echo one >sample.log; echo Printed.;;
build) mkdir -p node_modules/{used,unused} env .claude/state .claude/hooks
  touch node_modules/{used,unused}/a.js env/{pyvenv.cfg,python} .claude/{state,hooks}/x
  echo '<script src="/node_modules/used/a.js"></script>' >index.html;;
edit) echo More. >>$S/terms.md;;
esac
true
"""


@pytest.fixture(scope="module")
def blinding(tmp_path_factory):
    home = tmp_path_factory.mktemp("blinding")
    for path, text in SKILL.items():
        (home / "brand-kit" / path).parent.mkdir(parents=True, exist_ok=True)
        (home / "brand-kit" / path).write_text(text)
    (home / "agent.sh").write_text(AGENT)
    (home / "prompts.txt").write_text("copy\nlink\nlog\nbuild\nedit\n")
    flags = ("--skill", "brand-kit", "--prompts", "prompts.txt", "--sandbox", "bubblewrap")
    armslength("compare", *flags, "--command", "bash agent.sh", "-o", "study", cwd=home)
    with RunStore.open(home / "study", None) as store:
        yield Blinding(store)


@pytest.mark.parametrize(
    ("prompt", "files", "linked", "answer", "gave_away"),
    [
        ("copy", ["data.json", "f.woff", "logo.webp", "terms.md"], [], "", True),
        ("link", ["index.html"], ["font.woff", "theme.css"], "", True),
        ("log", ["sample.log"], [], "Printed.", False),
        ("build", ["index.html", ".claude/hooks/x"], ["a.js"], "", False),
        ("edit", ["resources/terms.md"], [], "", True),
    ],
)
def test_the_judge_gets_what_the_agent_delivered(
    blinding, prompt, files, linked, answer, gave_away
):
    folder = blinding.folder()
    [pair] = [each for each in folder.index.pairs if each.prompt.strip() == prompt]
    side = "AB"[blinding.key.pairs[pair.id].arms.index("skill")]
    outputs = pair.sides[side]
    assert [file.path for file in outputs.files] == files
    assert [file.path.rpartition("/")[2] for file in outputs.linked] == linked
    assert outputs.answer == answer
    for file in (*outputs.files, *outputs.linked):
        assert b"brand" not in folder.read(pair.id, side, file) + file.path.encode()
    assert blinding.gave_away(pair.id, blinding.kits_of(pair.id)) == gave_away


def test_pairs_of_an_earlier_release_are_built_again_unless_they_were_judged(blinding):
    folder = blinding.folder()
    index = json.loads((folder.path / "pairs.json").read_text())
    for pair in index["pairs"]:
        del pair["revision"]
        pair["prompt"] = "as it was"
    original = (folder.path / "pairs.json").read_text()
    (folder.path / "pairs.json").write_text(json.dumps(index))
    with folder.editing("ann") as ballot:
        ballot.votes["002"] = Vote(choice="A")
    kept = [pair.id for pair in blinding.folder().index.pairs if pair.prompt == "as it was"]
    (folder.path / "pairs.json").write_text(original)
    assert kept == ["002"]


def tree(files):
    return {path: Entry.of(c if isinstance(c, bytes) else c.encode()) for path, c in files.items()}


def kit(files, before=None):
    start = tree(before or {})
    return Kit("", tree(files), before=start, after=start | tree(files))


def test_a_page_keeps_what_it_loads_beyond_the_limit_on_files():
    icons = {f"icons/{number:03}.svg": "" for number in range(MAX_FILES + 5)}
    outputs, _ = outputs_of(kit({"a.html": "<img src=icons/204.svg>", **icons}), Mask((), ""))
    assert (outputs.more_files, [file.path for file in outputs.linked]) == (6, ["icons/204.svg"])


def test_files_that_are_only_mentioned_are_not_sent_to_a_judge():
    repository = dict.fromkeys([".env", "db.py", "config.json", "lib.js", "my logo.png"], "x")
    made = {
        "README.md": "Edit config.json. ![logo](<my logo.png>)",
        "a.html": "<p>See .env and db.py",
        "server.js": 'import "./lib.js"',
    }
    outputs, _ = outputs_of(kit(made, repository), Mask((), ""))
    assert [file.path for file in outputs.linked] == ["my logo.png"]


@pytest.mark.parametrize(
    ("skill", "prompt", "text", "masked"),
    [
        ("pdf", "", "Saved out.pdf as a PDF.", "Saved out.pdf as a PDF."),
        ("pdf", "", "I used the `pdf` skill.", "I used the guidelines."),
        ("gif-maker", "", "By the Gif Maker skill", "By the guidelines"),
        ("gif-maker", "", "gif_maker GIF_MAKER GifMaker", "local_tools LOCAL_TOOLS LocalTools"),
        (
            "gif-maker",
            "",
            "data-gif-maker, dataset.gifMaker",
            "data-local-tools, dataset.localTools",
        ),
        ("gif-maker", "Be a gif maker", "A gif-maker!", "A gif-maker!"),
        ("a-b", "", "Per /workspace/.claude/skills/a-b/x.md", "Per /workspace/resources/x.md"),
        ("a-b", "", "Wrote .claude/skills/new/x.md", "Wrote .claude/skills/new/x.md"),
    ],
)
def test_a_name_is_replaced_by_ordinary_words(skill, prompt, text, masked):
    assert Mask([skill], prompt).text(text) == masked


def zipped(content, name="word/document.xml"):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(name, content)
    return buffer.getvalue()


FORMS = {
    "text": lambda a, b: f"Made with {a} {b}.",
    "wrapped": lambda a, b: f"**{a.upper()}**\n{b}",
    "joined": lambda a, b: f"{a}{b}".lower(),
    "html": lambda a, b: f"<b>{a}</b>&nbsp;{b}",
    "utf-16": lambda a, b: f"Made with {a} {b}".encode("utf-16"),
    "latin-1": lambda a, b: f"Café, with {a} {b}".encode("latin-1"),
    "docx": lambda a, b: zipped(f"<w:t>{a[:2]}</w:t><w:t>{a[2:]} {b}</w:t>"),
    "docx in a zip": lambda a, b: zipped(zipped(f"<t>{a}</t><t>{b}</t>"), "a.docx"),
    "gzip": lambda a, b: gzip.compress(f"{a}-{b}".encode()),
    "pdf": lambda a, b: typst.compile(f"Made with {a} {b}".encode()),
    "pdf's title": lambda a, b: typst.compile(f'#set document(title: "{a} {b}")\nHi'.encode()),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_name_on_one_side_gives_it_away_in_any_form(form):
    named, plain = (
        kit({"out": FORMS[form](*words)}) for words in [("Brand", "Kit"), ("My", "Pen")]
    )
    mask = Mask(["brand-kit"], "Write a letter.")
    assert gives_away([named, plain], mask, set()) and gives_away([plain, named], mask, set())
    assert not gives_away([plain, plain], mask, set())
    assert not gives_away([named, plain], Mask(["brand-kit"], "Make a brand kit."), set())


def test_the_name_of_one_sides_agent_gives_it_away():
    signed, plain = kit({"out.md": b"Written by Claude."}), kit({"out.md": b"Written."})
    mask = Mask([], "Write a letter.")
    assert gives_away([signed, plain], mask, set(), {"claude", "codex"})
    assert not gives_away([signed, plain], mask, set())


def test_words_that_both_sides_use_and_damaged_documents_tell_nothing():
    mask = Mask(["release-notes"], "Sum up the commits.")
    honest = kit({"a.md": "# Release Notes"})
    assert not gives_away([honest, honest], mask, set())
    damaged = kit({"a.pdf": b"%PDF-1.7 stream\nxx", "a.docx": zipped("text")[:-30]})
    assert not gives_away([damaged, kit({})], mask, set())


@pytest.mark.parametrize(
    "line",
    ["See .claude/skills/ for more", "Use the brand-kit skill", ".agents/skills/brand-kit/a"],
)
def test_a_diff_has_only_real_changes(line):
    before = {"notes.txt": f"{line}\nport 80\n"}
    edited = kit({"notes.txt": f"{line}\nport 81\n"}, before)
    kits = [edited, kit({}, before)]
    reader = SimpleNamespace(skills={"brand-kit"}, plugins=set())
    mask = mask_for(reader, TaskInputs("Change the port.", TaskConfig(), tree(before)), kits)
    [file] = outputs_of(edited, mask)[0].files
    assert file.diff.split("\n")[1:] == [f" {line}", "-port 80", "+port 81"]
    assert not gives_away(kits, mask, set())
    # In a layer's file the line is masked, and is still no change.
    [file] = outputs_of(edited, Mask({"brand-kit"}, ""))[0].files
    assert file.diff.split("\n")[2:] == ["-port 80", "+port 81"]


def test_a_problem_or_a_leak_never_helps_its_side():
    def share_of_a(choice, **found):
        pair = JudgedPair(task="t", repeat=1, arms=("x", "y"), choices={"j": choice}, **found)
        return SHARE_FOR_A[decided(pair, "j")]

    for choice, assets, of_b in product(SHARE_FOR_A, product((0, 1), repeat=2), (0, 1)):
        clean = share_of_a(choice, assets=assets, problems=(0, of_b))
        assert share_of_a(choice, assets=assets, problems=(1, of_b)) <= min(clean, 0.5)
        leaking = share_of_a(choice, assets=assets, problems=(0, of_b), leaked=(True, False))
        assert leaking <= min(clean, 0.5)
        mirrored = {"A": "B", "B": "A", "tie": "tie"}[choice]
        assert share_of_a(mirrored, assets=assets[::-1], problems=(of_b, 0)) == 1 - clean
