"""A mistake in a study gets one message, with the file, the key and the remedy."""

import shutil

import pytest
from armslength.errors import InputError
from armslength.loading.inputs import read_inputs
from armslength.loading.load import load_study
from support.studies import armslength

TASK, ARM = "benchmarks/double/task.toml", "arms/native/arm.toml"


def load(study):
    return load_study(read_inputs(study.root))


@pytest.mark.parametrize(
    ("path", "content", "message"),
    [
        ("study.toml", "repeat = 3", "unknown key 'repeat'. Did you mean 'repeats'?"),
        ("study.toml", "[agent]\nknid = 'x'", "unknown key 'agent.knid'. Did you mean 'kind'?"),
        ("study.toml", "[agent]\nkind = 'gpt'", "'agent.kind' is 'gpt'. It should be 'claude'"),
        ("study.toml", "repeats = '3'", "It should be a valid integer, without quotes"),
        ("study.toml", "[agent]\nmodel = 'm'", "Name the model with --model"),
        ("arms/native/.cursorrules", "Be brief.", "Move it under files/"),
        ("arms/AGENTS.md", "Be brief.", "Move it under arms/NAME/files/"),
        ("study.toml", "repeats = 0", "'repeats' is 0"),
        ("study.toml", "agent = 'claude'", "It should be a table"),
        ("study.toml", "control = native", "not valid TOML"),
        ("study.toml", "control = 'nativ'", "Did you mean 'native'?"),
        ("study.toml", "format = 2", "from a later release"),
        ("study.toml", "# é".encode("cp1252"), "line 1 is not UTF-8"),
        ("study.toml", "repeats = 3".encode("utf-16-le"), "Save the file as UTF-8"),
        (TASK, "timeout = 5", "Did you mean 'timeout_s'?"),
        (TASK, "timeout_s = nan", "'timeout_s' is nan"),
        (TASK, "scope = 'src'", "It should be a list"),
        (TASK, "[[services]]\nname = 'db'\nprot = 1", "Did you mean 'port'?"),
        (TASK, "[[services]]\nname = 'db'\nport = 5432", "a command, an image or both"),
        (ARM, "extends = 'native'", "leads back"),
        (ARM, "extends = 'gone'", "which is no arm"),
        (ARM, "[[receipts]]\npath = '../x'", "a path inside the repository"),
        (ARM, "[[receipts]]\npath = 'x'\nschema = 's.json'", "s.json, which is missing"),
        ("arms/native/AGENTS.md", "Be brief.", "Move it under files/"),
        ("benchmarks/double/issue.md", " \n", "missing or empty"),
        ("benchmarks/double/issue.md", "x" * 1_100_000, "over the limit of 1 MB"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_a_mistake_names_its_file_and_remedy(study, path, content, message):
    study.write(path, content)
    with pytest.raises(InputError) as error:
        load(study)
    assert str(error.value).startswith(path) and message in str(error.value)


@pytest.mark.parametrize(
    ("path", "message"),
    [
        ("benchmarks/double/base", "benchmarks/double/base/ is missing"),
        ("oracles/double/tests", "has no oracle"),
        ("oracles/double/solution", "oracles/double/solution/ is missing"),
        ("arms", "arms/ has no arm"),
        ("benchmarks", "benchmarks/ has no task"),
        ("agent", "Add the file agent/run.sh"),
    ],
)
def test_a_missing_folder_is_named_before_anything_starts(study, path, message):
    shutil.rmtree(study.root / path)
    [line] = study.refusal().splitlines()
    assert message in line


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--arm", "nativ"], "arms/ has no arm 'nativ'. Did you mean 'native'?"),
        (["--task", "triple"], "Choose from: double."),
        (["--suite", "main"], "has no suite 'main'"),
        (["--repeat", "0"], "--repeat"),
        (["--study", "elsewhere"], "study.toml is missing"),
    ],
)
def test_a_wrong_flag_is_refused(study, flags, message):
    assert message in study.refusal(*flags)


def test_a_program_that_the_sandbox_lacks_is_found_before_any_trial(study):
    study.configure(agent='[agent]\nkind = "command"\ncommand = ["no-such-agent"]')
    assert "no-such-agent: not found" in study.refusal()


def test_a_subfolder_of_a_study_does_not_run_the_bundled_one(study):
    assert "Run the command there" in armslength("run", cwd=study.root / "arms", status=2).stderr


def test_files_saved_on_windows_read_the_same(study):
    study.write(ARM, 'preamble = """\nOne.\nTwo é."""\n')
    clean = load(study)
    for path in ("study.toml", ARM, "benchmarks/double/issue.md"):
        study.write(path, (study.root / path).read_text().replace("\n", "\r\n").encode("utf-8-sig"))
    saved = load(study)
    assert (saved.config, saved.arms, saved.tasks) == (clean.config, clean.arms, clean.tasks)


def test_init_copies_the_bundled_study_and_overwrites_nothing(tmp_path):
    armslength("init", "mine", cwd=tmp_path)
    assert len(load_study(read_inputs(tmp_path / "mine")).tasks) == 12
    assert "nothing is overwritten" in armslength("init", cwd=tmp_path / "mine", status=2).stderr


def test_doctor_tries_the_sandbox_and_gives_each_lack_its_remedy(sandboxed_study):
    study = sandboxed_study
    report = study.command("doctor", "--sandbox", study.sandbox).stdout
    assert "ran bash, git and pytest" in report
    assert "Set one of CODEX_API_KEY, OPENAI_API_KEY" in report
    assert all(line.startswith(("ok", "note", "      ")) for line in report.splitlines())
    # A subscription is offered only to the agent that may use it.
    assert "TOKEN to its token" not in report.partition("opencode")[2]
    study.env = {"PATH": "", "DOCKER_HOST": f"unix://{study.root}/none"}
    report = study.command("doctor", "--sandbox", "docker", status=1).stdout
    assert "git is not on PATH. Install it" in report and "Start Docker" in report
