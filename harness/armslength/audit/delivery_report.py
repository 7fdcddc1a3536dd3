"""What the delivery audit finds: each part's state, and the trial's verdict."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from armslength.layers.part import Part
from armslength.results.trial_records import Delivery, PartDelivery, PartState, SkillUse

ARRIVED = ("whole", "listed", "opened", "ran", "connected", "cut")


@dataclass(frozen=True)
class PartResult:
    """What the requests show of one part."""

    state: PartState
    sent: str = ""  # what it adds to each request
    share: float = 0.0  # of its text, if that was cut
    failure: str = ""  # what went wrong when it was used, and the remedy
    was_used: bool = False  # its body reached the model, whatever became of its description


@dataclass(frozen=True)
class DeliveryReport:
    """What the requests of one trial show of its layer."""

    verdict: Delivery
    parts: list[PartDelivery]
    foreign: list[str]
    notes: Sequence[str] = ()  # worth knowing, and no fault in delivery
    skill_use: SkillUse | None = None  # None if the layer has no skill

    @property
    def faults(self) -> list[str]:
        """Those that the user has not accepted."""
        faults = list(self.foreign)
        for part in self.parts:
            if part.problem and not part.accepted:
                faults.append(part.problem)
        return faults

    @property
    def voids(self) -> bool:
        return self.verdict in ("missing", "contaminated") and bool(self.faults)

    @property
    def findings(self) -> list[str]:
        findings = self.faults
        for part in self.parts:
            if part.problem and part.accepted:
                findings.append(f"{part.name} is {part.state}, as accepted")
        return [*findings, *self.notes]


def skill_use_of(outcomes: Mapping[Part, PartResult]) -> SkillUse | None:
    skills = [outcome for part, outcome in outcomes.items() if part.kind == "skill"]
    states = {skill.state for skill in skills}
    if not skills:
        return None
    if any(skill.was_used for skill in skills):
        return "opened"
    if "unobserved" in states:
        return "unobserved"
    if any(skill.failure for skill in skills):
        return "cut_short"  # the model chose it and did not get it: neither a hit nor a miss
    if "listed" in states or "cut" in states:
        return "listed"
    return "unlisted"


def used(part: Part, sent: str) -> PartResult:
    return PartResult("opened" if part.kind == "skill" else "ran", sent, was_used=True)


def absent(part: Part) -> PartResult:
    return PartResult("not_exercised" if part.on_demand else "missing")


def verdict_of(parts: Sequence[PartDelivery], foreign: Sequence[str]) -> Delivery:
    if foreign:
        return "contaminated"
    if not any(part.problem for part in parts):
        return "delivered"
    if any(part.state in ARRIVED for part in parts):
        return "partial"
    return "missing"


def unobserved(parts: Sequence[Part]) -> DeliveryReport:
    unseen = [PartDelivery(kind=part.kind, name=part.name, state="unobserved") for part in parts]
    skill_use = skill_use_of(dict.fromkeys(parts, PartResult("unobserved")))
    return DeliveryReport("unobserved", unseen, foreign=[], skill_use=skill_use)
