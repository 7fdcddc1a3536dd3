"""The skills in a Harbor task's build context: they go to one arm, and out of the image."""

import posixpath
import re
import shlex

from armslength import trees
from armslength.trees import Entry, Tree

SKILL = "SKILL.md"
# Those under a folder called `skills`. A SKILL.md elsewhere may be what the task is about.
SKILL_FILE = re.compile(r"(.+/)?skills/.+/(?i:skill\.md)")
# Whatever else is in one of these is there for the skills too.
SKILLS_FOLDER = re.compile(r"((?:\.\w+/)?skills)/(.+)")
MIN_DISTINCTIVE_BYTES = 16  # bytes: a shorter one may well have a twin by chance
MAX_FILES_SOUGHT = 1500  # so that the command fits in a Dockerfile's line
# A skill may hold a copy of a library or a licence that the image also has installed.
INSTALLED = ("/usr/lib", "/usr/share", "/lib", "*/*-packages", "*/node_modules")


class TaskSkills:
    """The skills that one task's build context has, and the notes that lie beside them."""

    def __init__(self, context: Tree) -> None:
        self._context = trees.files(context)
        folders = {posixpath.dirname(path) for path in self._context if SKILL_FILE.fullmatch(path)}
        # A SKILL.md inside a skill is part of that one.
        self._folders = sorted(each for each in folders if folders.isdisjoint(trees.parents(each)))
        self._notes = self._beside_the_skills()

    def _is_in_a_skill(self, path: str) -> bool:
        return any(path.startswith(f"{folder}/") for folder in self._folders)

    def _beside_the_skills(self) -> dict[str, str]:
        """Each such file's place among the arm's skills, by its path in the context."""
        notes = {}
        for path in self._context:
            found = SKILLS_FOLDER.fullmatch(path)
            if not found or self._is_in_a_skill(path) or found[2] in (".gitkeep", ".keep"):
                continue
            has_skills = any(folder.startswith(f"{found[1]}/") for folder in self._folders)
            if has_skills or path.endswith(".md"):
                notes[path] = found[2]
        return notes

    def _skill(self, folder: str) -> dict[str, Entry]:
        """Agents load only a file that is spelt SKILL.md."""
        files = trees.subtree(self._context, folder)
        if SKILL not in files:
            misspelt = next(name for name in files if name.lower() == SKILL.lower())
            files[SKILL] = files.pop(misspelt)
        return files

    @property
    def files(self) -> Tree:
        """As an agent's folder of skills has them."""
        notes = {place: self._context[path] for path, place in self._notes.items()}
        skills = []
        for folder in self._folders:
            skills.append(trees.under(posixpath.basename(folder), self._skill(folder)))
        return trees.overlay(notes, *skills)

    @property
    def removal(self) -> list[str]:
        """Shell commands that take them out of the image, wherever its Dockerfile put them."""
        commands = [self._remove_skill(folder) for folder in self._folders]
        strays = self._distinctive_files()
        if strays:
            commands.append(_remove_copies(strays))
        return commands

    def _remove_skill(self, folder: str) -> str:
        """A copy under another name may share its folder with other files."""
        name = shlex.quote(posixpath.basename(folder))
        inner = trees.subtree(self._context, folder)
        own = shlex.join(sorted({path.partition("/")[0] for path in inner}))
        return (
            "find / -xdev -iname SKILL.md | while read -r f; do d=${f%/*}\n"
            f'  if [ "${{d##*/}}" = {name} ]; then rm -rf "$d"\n'
            f'  elif sha256sum <"$f" | grep -q {self._skill(folder)[SKILL].sha256}\n'
            f'  then (cd "$d/"; rm -rf -- {own}); fi\n'
            "done"
        )

    def _distinctive_files(self) -> list[Entry]:
        """Those that only the skills have, prose first. The task needs any that it has too."""
        skill_files = {}
        task_hashes = set()
        for path, entry in self._context.items():
            if path in self._notes or self._is_in_a_skill(path):
                skill_files[path] = entry
            else:
                task_hashes.add(entry.sha256)
        distinctive = []
        for path in sorted(skill_files, key=lambda path: not path.endswith(".md")):
            entry = skill_files[path]
            is_long = entry.size >= MIN_DISTINCTIVE_BYTES or (entry.size and path.endswith(".md"))
            if entry.kind == "file" and is_long and entry.sha256 not in task_hashes:
                distinctive.append(entry)
        return distinctive[:MAX_FILES_SOUGHT]


def _remove_copies(files: list[Entry]) -> str:
    """By content, so under any name."""
    skipped = " -o ".join(f"-path '{place}'" for place in INSTALLED)
    sizes = " -o ".join(f"-size {size}c" for size in sorted({entry.size for entry in files}))
    hashes = "|".join(sorted({f"{entry.sha256[:16]}*" for entry in files}))
    return (
        f"find / -xdev \\( {skipped} \\) -prune -o -type f \\( {sizes} \\) -print |\n"
        "while IFS= read -r f; do\n"
        f'  case $(sha256sum <"$f") in {hashes}) rm -f "$f";; esac\n'
        "done"
    )
