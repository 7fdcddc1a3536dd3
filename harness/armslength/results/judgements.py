"""Blind judging: what a judge gets, what is kept from them, and what unblinding joins."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import AwareDatetime, BaseModel, Field

from armslength.results.usage import Metering, Usage

Side = Literal["A", "B"]
Choice = Literal["A", "B", "tie"]
SIDES: tuple[Side, Side] = ("A", "B")
UNNAMED = "person"  # whoever judges in the run itself and gives no name
# Narrow, since a judge's folder may come from someone else and these become paths.
PairId = Annotated[str, Field(pattern=r"^\d{3,9}$")]
StoredName = Annotated[str, Field(pattern=r"^\d+-[A-Za-z0-9_.-]{1,80}$")]


class OutputFile(BaseModel):
    """One file that an agent made or changed."""

    path: str  # as the agent named it
    stored: StoredName | None  # in pairs/ID/SIDE/; None if it is too large, or a link
    size: int
    diff: str | None = None  # where it changed a text file of the task's


class Outputs(BaseModel):
    """What a judge sees of one trial: its answer and its files."""

    answer: str = ""
    files: list[OutputFile] = []
    deleted: list[str] = []
    more_files: int = 0
    linked: list[OutputFile] = []  # not listed, but loaded by those that are, such as a font


class Pair(BaseModel):
    """A prompt and the outputs of two trials, with no arm's name."""

    id: PairId
    prompt: str
    expected: str = ""
    expectations: list[str] = []
    inputs: Outputs = Outputs()  # the files that came with the prompt, in pairs/ID/inputs/
    sides: dict[Side, Outputs]
    revision: int = 1  # of the rules that chose and masked its files


class Pairs(BaseModel):
    """pairs.json, in the judge's folder."""

    format: Literal[1] = 1
    key_sha256: str
    rehearsal: bool
    pairs: list[Pair]


class Vote(BaseModel):
    """One judge's choice and note on one pair."""

    choice: Choice | None  # None for a note alone, or while a model has judged only one order
    note: str = ""
    orders: dict[Literal["AB", "BA"], Choice] = {}  # a model's choice, by the order it was shown
    met: dict[Side, list[list[bool]]] = {}  # a model's grades of the expectations, for each order
    partly_seen: bool = False  # a model was not shown all of the outputs
    chosen_at: AwareDatetime | None = None  # also when the choice was taken back
    noted_at: AwareDatetime | None = None

    @property
    def orders_disagree(self) -> bool:
        """Whether a model chose differently when the sides were swapped."""
        return len(set(self.orders.values())) > 1


class Ballot(BaseModel):
    """One judge's votes: a file of judgements/, in the run or in a folder that was sent."""

    format: Literal[1] = 1
    key_sha256: str
    judge: str
    model_labelled: bool = False
    votes: dict[PairId, Vote] = {}
    usage: Usage | None = None
    started: AwareDatetime | None = None  # None if a release that kept no times began it


class Assignment(BaseModel):
    """Which arm is on which side of a pair."""

    task: str
    repeat: int
    arms: tuple[str, str]  # on A, and on B


class Key(BaseModel):
    """key.json, which no judge gets. The folder has the SHA-256 of its bytes."""

    format: Literal[1] = 1
    salt: str
    pairs: dict[PairId, Assignment]


class KitCount(BaseModel):
    """What the user's validator found in one side's outputs."""

    assets: int
    problems: int
    details: list[str] = []
    crashed: bool = False


class Counts(BaseModel):
    """counts.json. Kits are named by pair and side, so it shows no arm."""

    format: Literal[1] = 1
    validator: str
    kits: dict[str, KitCount]

    @property
    def line(self) -> str:
        problems = sum(kit.problems for kit in self.kits.values())
        assets = sum(kit.assets for kit in self.kits.values())
        return f"{problems} problems across {assets} assets on {len(self.kits)} kits"


class JudgedPair(Assignment):
    """A pair after unblinding, with all that judges and the validator said of it."""

    gave_away: bool = Field(default=False, description="An output named the skill, or copied it.")
    problems: tuple[int, int] | None = Field(default=None, description="By the validator.")
    assets: tuple[int, int] | None = None
    leaked: tuple[bool, bool] = (False, False)
    met: tuple[float, float] | None = Field(
        default=None, description="The share of expectations met. Model-labelled."
    )
    choices: dict[str, Choice] = Field(default={}, description="By judge.")
    notes: dict[str, str] = {}


class Judge(BaseModel):
    """A person or a model that judged pairs."""

    name: str
    model_labelled: bool
    pairs: int
    order_disagreements: int = Field(default=0, description="Each is counted as a tie.")
    partly_seen: int = 0
    cost_usd: float | None = None
    metering: Metering = "unknown"


class Judging(BaseModel):
    """Locked by `unblind`."""

    unblinded: datetime
    key_sha256: str
    judges: list[Judge] = Field(description="The first one's choices give the verdict.")
    pairs: dict[str, JudgedPair]
    counts: Counts | None = None
