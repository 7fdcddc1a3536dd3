"""Instructions that reached the model from a HOME, and that the arm did not put there."""

import re

from armslength import trees
from armslength.agents import all_places
from armslength.agents.places import any_pattern, any_text
from armslength.audit.derivable import Given
from armslength.gateway.conversation import Conversation
from armslength.sandbox.layout import HOME
from armslength.trees import Tree


def user_level_files(
    conversation: Conversation, home: Tree, place: str = HOME, given: Given | None = None
) -> list[str]:
    """Memory and skills that the agent loaded from a HOME, and that neither it nor its arm made."""
    places = all_places()
    before = any_pattern(places.before_loaded_path)
    in_a_home = rf"/(?:root|(?:home|Users)/[^/\s]+)/{any_text(places.in_home)}/[^\s`)<]+"
    announcement = re.compile(rf"{before}({in_a_home})")
    loaded: set[str] = set()
    for text in conversation.given:
        loaded.update(announcement.findall(text))
    if given:
        loaded = given.lacks(loaded)  # an issue may quote such a line
    said = "\n".join(conversation.said)
    found = []
    for path in sorted(loaded):
        inside = path.removeprefix(f"{place}/")
        is_the_agents = any(f"/{start}" in path for start in places.written_in_home)
        if not (is_the_agents or inside in said or _is_in_layer(inside, home)):
            found.append(f"the agent loaded {path}, which is not part of its layer")
    return found


def _is_in_layer(path: str, home: Tree) -> bool:
    """Directly, or through a link to a folder."""
    if path in home:
        return True
    return any(above in home and home[above].kind == "link" for above in trees.parents(path))
