"""Small tasks in Harbor's layout, and a study that imports them."""

from textwrap import dedent

from support.studies import StudyFolder

BASE = "debian:bookworm-slim"
REWARD = "/logs/verifier/reward.txt"


def verifier(condition):
    return f"#!/bin/bash\nif {condition}; then echo 1; else echo 0; fi >{REWARD}\n"


def write_task(folder, settings="", dockerfile="WORKDIR /app", **files):
    """Each of `files` is named with `__` for `/` and `_` for `.`."""
    given = {name.replace("__", "/").replace("_", "."): text for name, text in files.items()}
    usual = {
        "task.toml": f'version = "1.0"\n{dedent(settings)}',
        "instruction.md": "<!-- a canary line -->\n\nWrite hello in /app/hello.txt.\n",
        "environment/Dockerfile": f"FROM {BASE}\n{dedent(dockerfile)}\n",
        "tests/test.sh": verifier("grep -qx hello /app/hello.txt"),
        "solution/solve.sh": "#!/bin/bash\necho hello >/app/hello.txt\n",
    }
    for path, text in {**usual, **given}.items():
        if text is not None:
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_text(dedent(text))
    return folder


class ImportedStudy(StudyFolder):
    """With a command agent, and no task until one is imported."""

    def add_task(self, name):
        self.sandbox = "docker"

    def load(self, kind, source, *flags, **options):
        return self.command("import", kind, source, *flags, **options)
