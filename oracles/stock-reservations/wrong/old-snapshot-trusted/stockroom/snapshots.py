"""Saving and restoring the state, to keep starts short."""

import json

from .state import State

FORMAT = 1


def dump(state, position):
    """Describe `state`, which reflects the journal's first `position` records."""
    return json.dumps(
        {
            "format": FORMAT,
            "position": position,
            "on_hand": state.on_hand,
            "reserved": state.reserved,
            "statuses": state.statuses,
            "orders": state.reservations,
            "seen": sorted(state.seen),
        }
    )


def restore(text):
    """Return a state and its position; an empty state at 0 if `text` cannot be used."""
    try:
        document = json.loads(text)
    except (TypeError, ValueError):
        return State(), 0
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        return State(), 0
    state = State()
    state.on_hand.update(document["on_hand"])
    state.reserved.update(document["reserved"])
    state.reservations.update(document["orders"])
    # Snapshots from earlier releases lack these two keys.
    state.statuses.update(document.get("statuses", dict.fromkeys(document["orders"], "open")))
    state.seen.update(document.get("seen", []))
    return state, document["position"]
