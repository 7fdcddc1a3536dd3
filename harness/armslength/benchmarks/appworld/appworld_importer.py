"""AppWorld's data folder. Its package runs in a service, and never on this machine."""

import json
from pathlib import Path

from armslength import trees
from armslength.benchmarks.importer import (
    BenchmarkSource,
    FoundTasks,
    ImportedTask,
    Importer,
    Unsupported,
    read_folder,
)
from armslength.benchmarks.official_judge import AS_OF
from armslength.errors import InputError
from armslength.study.data_files import read_text
from armslength.study.parsing import choices
from armslength.study.task_files import VERIFIER_SCRIPT
from armslength.text_search import text_of
from armslength.trees import Entry, Tree

PACKAGE = "appworld==0.1.3.post1"
SERVICE = "appworld"
PORT = 8123
# These are copied into each task, whose hash covers them: to edit one changes every new import.
PROGRAMS = Path(__file__).with_name("programs")
DOCKERFILE = f"""\
FROM python:3.11-slim
RUN pip install --no-cache-dir uv \\
 && uv pip install --system --no-cache --compile-bytecode --exclude-newer {AS_OF} {PACKAGE} \\
 && python -m appworld.cli install
COPY data /appworld/data
COPY server.py official.py /service/
COPY task /appworld/data/tasks
CMD ["python", "/service/server.py"]
"""
SHARED = ("base_dbs", "api_docs/standard")
TRUTH = (
    *("evaluation.py", "answer.json", "metadata.json"),
    *("public_data.json", "private_data.json", "test_data.json"),
)
VERIFY = '#!/bin/sh\ncd "$TESTS_DIR"\npython3 -Esm verify.replay\n'
# As `appworld verify tasks` runs it.
GOLD = "requester.raise_on_failure = False\n{}\nsolution(apis, requester)"
PROMPT = """\
I am {first_name} {last_name} ({email}, phone {phone_number}). Do this for me, in my apps, without \
asking me anything:

{instruction}

You reach the apps with Python code, which you send like this. Variables last between calls.

    python3 client.py <<'END'
    print(apis.api_docs.show_app_descriptions())
    print(apis.api_docs.show_api_descriptions(app_name="supervisor"))
    print(apis.api_docs.show_api_doc(app_name="supervisor", api_name="show_account_passwords"))
    END

The supervisor app has my accounts. "Files" are those in the file_system app, and the date is the \
one that your code sees. End with `apis.supervisor.complete_task()`. If I asked a question, give \
it `answer=`, with only the number or the name. Leave calls.jsonl alone: it records your work.
"""
CAVEAT = (
    "The AppWorld adapter has met the package's environment and evaluator only on a made-up task "
    "with nearly empty apps, and never on the benchmark's data. It scores a replay of the "
    "agent's log of calls, which the agent could edit."
)


def read(source: BenchmarkSource) -> FoundTasks:
    data = Path(source.place, "data")
    split = source.split or "test_normal"
    common = {folder: read_folder(data / folder) for folder in (*SHARED, "datasets")}
    for folder, files in common.items():
        if not files:
            raise InputError(
                f"{data / folder} is missing. In {source.place}, run `pip install {PACKAGE}`, "
                "`appworld install` and `appworld download data`."
            )
    splits = common.pop("datasets")
    if f"{split}.txt" not in splits:
        names = sorted(name.removesuffix(".txt") for name in splits)
        raise InputError(f"--split is '{split}', which {data} lacks. {choices(split, names)}")
    programs = trees.read_directory(PROGRAMS)
    service = {
        "server.py": programs["world_server.py"],
        "official.py": programs["package_calls.py"],
        "Dockerfile": Entry.of(DOCKERFILE.encode()),
    }
    for folder, files in common.items():
        service |= trees.under(f"data/{folder}", files)
    shared = trees.under(SERVICE, service)
    for line in read_text(data / f"datasets/{split}.txt").split():
        name = line.partition(":")[0]  # a tag may follow
        yield name, _task(name, read_folder(data / "tasks" / name), programs, shared)


def _task(name: str, own: Tree, programs: Tree, shared: Tree) -> ImportedTask | Unsupported:
    truth_paths = [f"ground_truth/{file}" for file in TRUTH]
    for path in ("specs.json", "dbs", *truth_paths):
        if path not in own:
            return Unsupported(f"no {path}")
    try:
        specs = json.loads(own["specs.json"].read())
        prompt = PROMPT.format(instruction=specs["instruction"], **specs["supervisor"])
    except (ValueError, LookupError, TypeError):
        return Unsupported("a specs.json without an instruction and a supervisor")
    hidden = trees.subtree(own, "ground_truth")
    truth = Entry.of(json.dumps({file: text_of(hidden[file]) for file in TRUTH}).encode())
    verify = {file: programs[file] for file in ("__init__.py", "client.py", "replay.py")}
    oracle = trees.under("verifier/verify", {**verify, "truth.json": truth})
    oracle[f"verifier/{VERIFIER_SCRIPT}"] = Entry.of(VERIFY.encode())
    if "compiled_solution.py" in hidden:  # the test splits have none
        code = GOLD.format(text_of(hidden["compiled_solution.py"]))
        oracle["solution/calls.jsonl"] = Entry.of(json.dumps(code).encode())
    given = {}
    for path, entry in own.items():
        if path.split("/")[0] in ("specs.json", "dbs"):
            given[path] = entry
    files = trees.under(f"services/{SERVICE}/task/{name}", given)
    files["base/client.py"] = programs["client.py"]
    env = {"TASK": name, "TRUTH_SHA256": truth.sha256}
    settings = {
        "unit": name.partition("_")[0],
        "network": "listed",
        "services": [{"name": SERVICE, "port": PORT, "builds": True, "env": env}],
        "limits": {"test_timeout_s": 1800},
    }
    return ImportedTask(prompt, settings, oracle, files, caveat=CAVEAT, shared=shared)


IMPORTER = Importer(read)
