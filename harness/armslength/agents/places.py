"""Where an agent looks for a layer, and where it keeps its own files."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

# These two names are open standards, and belong to no one agent.
SHARED_INSTRUCTIONS = "AGENTS.md"
SKILL_FILE = "SKILL.md"

FileKind = Literal["instructions", "skill", "subagent", "command", "settings"]


def any_pattern(patterns: Iterable[str]) -> str:
    """A regular expression that matches what one of these does. With none, it matches nothing."""
    return f"(?:{'|'.join(patterns) or '(?!)'})"


def any_text(texts: Iterable[str]) -> str:
    return any_pattern(re.escape(text) for text in texts)


@dataclass(frozen=True)
class Places:
    """The paths that one agent uses, or that any agent does. Several agents may share a path.

    The audits, the masking for judges and the rule for secrets know an agent's files only from
    here, so a path that is left out is one that they overlook.
    """

    # What it loads, as regular expressions for a whole path. A path in HOME starts with ~/.
    instructions: tuple[str, ...] = ()
    skills: tuple[str, ...] = ()
    subagents: tuple[str, ...] = ()
    commands: tuple[str, ...] = ()
    settings: tuple[str, ...] = ()  # with the hooks, MCP servers and plugins
    other_settings: tuple[str, ...] = ()  # those that the delivery audit does not follow

    # Names, in a project or in HOME.
    main_instructions: tuple[str, ...] = ()  # the file that its users usually write
    personal_instructions: tuple[str, ...] = ()  # one that they usually do not commit
    own_folders: tuple[str, ...] = ()
    skill_folders: tuple[str, ...] = ()  # the usual one first
    root_files: tuple[str, ...] = ()  # in a project, beside its folder
    home_files: tuple[str, ...] = ()  # in HOME, beside its folder
    server_files: tuple[str, ...] = ()  # those that set up MCP servers

    # Its private state, which is never part of a layer.
    personal_settings: tuple[str, ...] = ()
    login_files: tuple[str, ...] = ()
    checkout_folders: tuple[str, ...] = ()  # where it keeps other copies of the project
    installed_paths: tuple[str, ...] = ()  # in a project: what it installs for itself
    written_in_home: tuple[str, ...] = ()  # how the paths start that it both writes and loads

    # Absolute paths that it loads in every arm, if an image has them.
    system_paths: tuple[str, ...] = ()
    above_the_project: tuple[str, ...] = ()

    # How its settings, its skills and its requests refer to places.
    server_keys: tuple[str, ...] = ()
    plugin_keys: tuple[str, ...] = ()
    folder_variables: tuple[str, ...] = ()  # regular expressions for the variables' names
    skill_variables: tuple[str, ...] = ()  # as written in a skill, for its own folder
    before_loaded_path: tuple[str, ...] = ()  # regular expressions for the words in a request

    @property
    def instruction_names(self) -> tuple[str, ...]:
        return (*self.main_instructions, *self.personal_instructions)

    @cached_property
    def folders(self) -> tuple[str, ...]:
        """Its own, and those that it shares with other agents."""
        with_skills = [folder.partition("/")[0] for folder in self.skill_folders]
        return tuple(dict.fromkeys([*self.own_folders, *with_skills]))

    @property
    def in_project(self) -> tuple[str, ...]:
        """Its files and folders at the top of a project."""
        return (*self.instruction_names, *self.folders, *self.root_files)

    @property
    def in_home(self) -> tuple[str, ...]:
        """Its files and folders at the top of a HOME."""
        own = sorted([*self.own_folders, *self.home_files])
        return tuple(dict.fromkeys([*own, *self.folders]))

    def kind_of(self, path: str) -> FileKind | None:
        """What it loads this file as. None if it does not look there."""
        for kind, pattern in self._patterns.items():
            if pattern.fullmatch(path):
                return kind
        return None

    def is_instruction_file(self, path: str) -> bool:
        """By its name alone, in any folder."""
        return path.rpartition("/")[2] in self.instruction_names

    def is_in_folder(self, path: str) -> bool:
        """Whether it is inside one of its folders at the top of a project."""
        top, slash, _ = path.partition("/")
        return bool(slash) and top in self.folders

    def is_for_agents(self, path: str) -> bool:
        """Whether this path of a project, at any depth, is there for agents alone."""
        if path in self.root_files or self.is_instruction_file(path):
            return True
        return not set(self.folders).isdisjoint(path.split("/"))

    @cached_property
    def _patterns(self) -> dict[FileKind, re.Pattern[str]]:
        by_kind: dict[FileKind, tuple[str, ...]] = {
            "instructions": self.instructions,
            "skill": self.skills,
            "subagent": self.subagents,
            "command": self.commands,
            "settings": self.settings,
        }
        return {kind: re.compile(any_pattern(patterns)) for kind, patterns in by_kind.items()}
