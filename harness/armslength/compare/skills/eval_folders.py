"""Evals that have a folder each: those of `claude plugin eval`, and Tessl's scenarios."""

from pathlib import Path
from typing import Any

from pydantic import AliasChoices, BaseModel, Field, ValidationError

from armslength.compare.skills.case_limits import read_case_limits
from armslength.compare.skills.skill_folder import Warn, front_matter, yaml_table
from armslength.errors import InputError
from armslength.study.parsing import read_user_text

CASE_FILES = ("prompt.md", "case.yaml")
NOT_APPLIED = ("scaffold_script", "append_system_prompt", "env")
LIMITS = "limits"  # the key under which a case that is read has its CaseLimits
TASK = "task.md"
CRITERIA = "criteria.json"
SCENARIO_INPUTS = ("inputs", "resources")
NOT_CASES = ("results", "mocks", "files", "fixtures", "node_modules")


class Criterion(BaseModel):
    """One thing that a scenario's answer should have."""

    description: str


class Criteria(BaseModel):
    """A scenario's criteria.json."""

    context: str = ""
    checklist: list[Criterion] = Field(validation_alias=AliasChoices("checklist", "criteria"))


def _is_scenario(folder: Path) -> bool:
    return (folder / TASK).is_file() and not _is_plugin_case(folder)


def _is_plugin_case(folder: Path) -> bool:
    return any((folder / name).is_file() for name in CASE_FILES)


def is_part_of_a_case(file: Path) -> bool:
    if file.name in (TASK, CRITERIA):
        return file.with_name(TASK).is_file() and file.with_name(CRITERIA).is_file()
    has_settings = file.with_name("graders").is_dir() or file.with_name("case.yaml").is_file()
    return file.name in CASE_FILES and has_settings


def find_cases(folder: Path) -> list[Path]:
    """The folders of cases. What is inside one is its own."""
    if _is_plugin_case(folder) or _is_scenario(folder):
        return [folder]
    cases = []
    for path in sorted(folder.glob("[!.]*")):
        if path.is_dir() and not path.is_symlink() and path.name not in NOT_CASES:
            cases += find_cases(path)
    return cases


def read_case(folder: Path, warn: Warn) -> dict[str, Any] | None:
    """As an entry of evals.json. None if it cannot run here."""
    if _is_scenario(folder):
        return _read_scenario(folder, warn)
    return _read_plugin_case(folder, warn)


def _read_text(path: Path) -> str:
    """Empty for a file that the case does not have."""
    if not path.is_file():
        return ""
    return read_user_text(path)


def _read_criteria(path: Path) -> Criteria:
    if not path.is_file():
        return Criteria(checklist=[])
    try:
        return Criteria.model_validate_json(_read_text(path))
    except ValidationError as errors:
        raise InputError(
            f"{path}: {errors.errors()[0]['msg']}. "
            'Write {"checklist": [{"description": "..."}]}.'
        ) from None


def _read_scenario(folder: Path, warn: Warn) -> dict[str, Any]:
    criteria = _read_criteria(folder / CRITERIA)
    present = [file.name for file in sorted(folder.glob("[!.]*"))]
    known = (TASK, CRITERIA, "capability.txt", *SCENARIO_INPUTS)
    unread = [name for name in present if name not in known]
    if unread:
        warn(f"{folder} runs without its {', '.join(unread)}. Put its input files in inputs/.")
    return {
        "name": folder.resolve().name,
        "prompt": _read_text(folder / TASK),
        "expected_output": criteria.context,
        "files": [name for name in SCENARIO_INPUTS if name in present],
        "expectations": [criterion.description for criterion in criteria.checklist],
    }


def _read_plugin_case(folder: Path, warn: Warn) -> dict[str, Any] | None:
    prompt_file = folder / "prompt.md"
    settings_file = folder / "case.yaml"
    settings = yaml_table(settings_file, _read_text(settings_file))
    fields, body = front_matter(prompt_file, _read_text(prompt_file))
    try:
        context = settings.get("context") or {}
        execution = settings.get("execution") or {}
        case = {**settings, **context, **execution, **fields}
        graders = [{**grader} for grader in case.get("graders") or ()]
    except TypeError:
        raise InputError(
            f"{settings_file}: write 'context', 'execution' and each of 'graders' as "
            "'key: value' lines."
        ) from None
    if case.get("history_file"):
        warn(f"{folder} is left out: it resumes a conversation (history_file), and trials cannot.")
        return None
    _warn_of_unsupported(folder, case, warn)
    for path in sorted(folder.glob("graders/[!.]*.md")):
        grader, rubric = front_matter(path, _read_text(path))
        graders.append({"name": path.stem, "criteria": rubric.strip(), **grader})
    has_weights = any(grader.get("weight", 1) != 1 for grader in graders)
    return {
        "name": str(case.get("name") or folder.resolve().name),
        "prompt": body.strip() or case.get("prompt"),
        "expected_output": case.get("expected_outcome"),
        "files": case.get("add_dirs"),
        "expectations": _expectations(folder, graders, warn),
        LIMITS: read_case_limits(folder, case, has_weights),
    }


def _warn_of_unsupported(folder: Path, case: dict[str, Any], warn: Warn) -> None:
    unsupported = [key for key in NOT_APPLIED if case.get(key)]
    if (folder / "mocks").is_dir() or (folder.parent / "mocks").is_dir():
        unsupported.append("mocks")
    if not unsupported:
        return
    message = f"{folder} runs without its {', '.join(unsupported)}: not supported."
    if "scaffold_script" in unsupported:
        message += " Give it its files by add_dirs or --setup."
    warn(message)


def _expectations(folder: Path, graders: list[dict[str, Any]], warn: Warn) -> list[str]:
    expectations = []
    unused = []
    for grader in graders:
        expectation = _expectation(grader)
        if expectation:
            expectations.append(expectation)
        else:
            unused.append(str(grader.get("name", grader.get("type"))))
    if unused:
        warn(
            f"{folder}: these graders are not used: {', '.join(unused)}. A judge grades only "
            "file_exists, and llm on the outputs. For exact checks, use `armslength count`."
        )
    return expectations


def _expectation(grader: dict[str, Any]) -> str:
    """Empty unless both arms can be graded by it, from their outputs alone."""
    if grader.get("arm") == "with-only":
        return ""
    kind = grader.get("type")
    if kind == "file_exists" and grader.get("path"):
        if grader.get("exists", True):
            return f"A file matches {grader['path']}."
        return f"No file matches {grader['path']}."

    criteria = grader.get("criteria")
    if kind != "llm" or not criteria:
        return ""
    focus = grader.get("focus", "last_message")
    if isinstance(focus, dict):
        return f"Of the file {focus.get('path')}: {criteria}"
    if focus in ("last_message", "files"):
        return str(criteria)
    return ""
