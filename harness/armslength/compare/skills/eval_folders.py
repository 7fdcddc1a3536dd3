"""Evals that have a folder each: those of `claude plugin eval`, and Tessl's scenarios."""

from pathlib import Path
from typing import Any

from pydantic import AliasChoices, BaseModel, Field, ValidationError

from armslength.compare.skills.skill_folder import Warn, front_matter, yaml_table
from armslength.errors import InputError
from armslength.study.parsing import decode

CASE_FILES = ("prompt.md", "case.yaml")
NOT_APPLIED = ("scaffold_script", "append_system_prompt", "env")
TASK = "task.md"
CRITERIA = "criteria.json"
SCENARIO_INPUTS = ("inputs", "resources")


class Criterion(BaseModel):
    description: str


class Criteria(BaseModel):
    context: str = ""
    checklist: list[Criterion] = Field(validation_alias=AliasChoices("checklist", "criteria"))


def _is_scenario(folder: Path) -> bool:
    return (folder / TASK).is_file() and not any((folder / name).is_file() for name in CASE_FILES)


def is_part_of_a_case(file: Path) -> bool:
    if file.name in (TASK, CRITERIA):
        return file.with_name(TASK).is_file() and file.with_name(CRITERIA).is_file()
    has_settings = file.with_name("graders").is_dir() or file.with_name("case.yaml").is_file()
    return file.name in CASE_FILES and has_settings


def find_cases(folder: Path) -> list[Path]:
    """The folders of cases. What is inside one is its own."""
    if any((folder / name).is_file() for name in (*CASE_FILES, TASK)):
        return [folder]
    inner = (p for p in sorted(folder.glob("[!.]*")) if p.is_dir() and not p.is_symlink())
    skipped = ("results", "mocks", "files", "fixtures", "node_modules")
    return [case for path in inner if path.name not in skipped for case in find_cases(path)]


def read_case(folder: Path, warn: Warn) -> dict[str, Any] | None:
    """As an entry of evals.json. None if it cannot run here."""
    return _read_scenario(folder, warn) if _is_scenario(folder) else _read_plugin_case(folder, warn)


def _read_scenario(folder: Path, warn: Warn) -> dict[str, Any]:
    criteria = Criteria(checklist=[])
    if (path := folder / CRITERIA).is_file():
        try:
            criteria = Criteria.model_validate_json(decode(str(path), path.read_bytes()))
        except ValidationError as errors:
            raise InputError(
                f"{path}: {errors.errors()[0]['msg']}. "
                'Write {"checklist": [{"description": "..."}]}.'
            ) from None
    present = [file.name for file in sorted(folder.glob("[!.]*"))]
    known = (TASK, CRITERIA, "capability.txt", *SCENARIO_INPUTS)
    if unread := [name for name in present if name not in known]:
        warn(f"{folder} runs without its {', '.join(unread)}. Put its input files in inputs/.")
    return {
        "name": folder.resolve().name,
        "prompt": decode(str(folder / TASK), (folder / TASK).read_bytes()),
        "expected_output": criteria.context,
        "files": [name for name in SCENARIO_INPUTS if name in present],
        "expectations": [criterion.description for criterion in criteria.checklist],
    }


def _read_plugin_case(folder: Path, warn: Warn) -> dict[str, Any] | None:
    def read(path: Path) -> str:
        return decode(str(path), path.read_bytes()) if path.is_file() else ""

    prompt, settings = (folder / name for name in CASE_FILES)
    case, (fields, body) = yaml_table(settings, read(settings)), front_matter(prompt, read(prompt))
    try:
        case = {**case, **(case.get("context") or {}), **(case.get("execution") or {}), **fields}
        graders = [{**grader} for grader in case.get("graders") or ()]
    except TypeError:
        raise InputError(
            f"{settings}: write 'context', 'execution' and each of 'graders' as 'key: value' lines."
        ) from None
    if case.get("history_file"):
        warn(f"{folder} is left out: it resumes a conversation (history_file), and trials cannot.")
        return None
    mocks = (
        ["mocks"] if any((place / "mocks").is_dir() for place in (folder, folder.parent)) else []
    )
    if lacking := [*filter(case.get, NOT_APPLIED), *mocks]:
        remedy = (
            " Give it its files by add_dirs or --setup." if "scaffold_script" in lacking else ""
        )
        warn(f"{folder} runs without its {', '.join(lacking)}: not supported.{remedy}")
    for path in sorted(folder.glob("graders/[!.]*.md")):
        grader, rubric = front_matter(path, read(path))
        graders.append({"name": path.stem, "criteria": rubric.strip(), **grader})
    if unused := [str(g.get("name", g.get("type"))) for g in graders if not _expectation(g)]:
        warn(
            f"{folder}: these graders are not used: {', '.join(unused)}. A judge grades only "
            "file_exists, and llm on the outputs. For exact checks, use `armslength count`."
        )
    return {
        "name": str(case.get("name") or folder.resolve().name),
        "prompt": body.strip() or case.get("prompt"),
        "expected_output": case.get("expected_outcome"),
        "files": case.get("add_dirs"),
        "expectations": list(filter(None, map(_expectation, graders))),
    }


def _expectation(grader: dict[str, Any]) -> str:
    """Empty unless both arms can be graded by it, from their outputs alone."""
    kind = grader.get("type")
    focus = grader.get("focus", "last_message")
    if grader.get("arm") == "with-only":
        return ""
    if kind == "file_exists" and grader.get("path"):
        return f"{'A' if grader.get('exists', True) else 'No'} file matches {grader['path']}."
    if kind != "llm" or not (criteria := grader.get("criteria")):
        return ""
    if isinstance(focus, dict):
        return f"Of the file {focus.get('path')}: {criteria}"
    return str(criteria) if focus in ("last_message", "files") else ""
