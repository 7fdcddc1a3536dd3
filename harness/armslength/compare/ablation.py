"""Which parts of a layer earn their tokens: mixes of them, then a trimmed layer on new tasks."""

import hashlib
import itertools
from collections.abc import Collection, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel

from armslength import trees
from armslength.agents import AGENTS
from armslength.analysis.power import fewest_tasks
from armslength.compare import repository_setup
from armslength.compare.ablation_design import WHOLE, AblationDesign, pieces_to_vary, tokens_of
from armslength.compare.repository_setup import Trying
from armslength.errors import InputError
from armslength.generated_study import borrowed, toml, write_study
from armslength.loading.inputs import read_inputs
from armslength.loading.load import load_study
from armslength.loading.open_study import open_study
from armslength.loading.secret_rule import with_secrets
from armslength.mining.add_tasks import open_history, working_layer
from armslength.report.outlook import CostGuess, guess_trial_cost, outlook
from armslength.report.sections.verdicts import checked
from armslength.results.figures import Comparison
from armslength.results.manifest import Manifest
from armslength.results.records import Results
from armslength.run.planning.selection import select_tasks
from armslength.run.planning.shuffling import shuffled
from armslength.run.progress import Progress
from armslength.run.resume import resume_run
from armslength.run.start import run_study
from armslength.run.stored.recovery import charged_usd
from armslength.run.stored.store import REPLACED, is_run, read_manifest
from armslength.storage import default_place, write_atomically
from armslength.study.config import CHECK, DEFAULT_AGENT, Analysis
from armslength.study.fixtures import STORE_NAME
from armslength.study.model import Study
from armslength.study.parsing import choices
from armslength.trees import Tree

TRIMMED = "trimmed"
SHARE_TO_CHOOSE = 0.8
CONFIRMING_REPEATS = 3


@dataclass(frozen=True)
class LayerSource:
    """A study's arm; or with neither, the study or else the repository in the current folder."""

    study: Path | None = None
    arm: str | None = None
    parts: Sequence[str] = ()
    primary: str | None = None


class Ablation(BaseModel):
    """What `ablate --json` prints."""

    format: Literal[1] = 1
    parts: Results
    confirmation: Results | None
    trimmed: Path | None
    dropped: Sequence[str]


@dataclass(frozen=True)
class Ablated:
    parts: tuple[Results, Path]
    confirmation: tuple[Results, Path] | None = None
    notes: Sequence[str] = ()
    trimmed: Path | None = None
    dropped: Sequence[str] = ()

    @property
    def document(self) -> Ablation:
        second = self.confirmation[0] if self.confirmation else None
        return Ablation(
            parts=self.parts[0], confirmation=second, trimmed=self.trimmed, dropped=self.dropped
        )


def _arm_of(root: Path, name: str | None) -> Tree:
    study = load_study(read_inputs(root))
    names = [arm.name for arm in study.arms.values() if study.trees[arm.files]]
    if (name := name or (names[0] if len(names) == 1 else "")) not in names:
        raise InputError(f"Name an arm that has files, with --arm. {choices(name, names)}")
    arm = study.arms[name]
    if arm.preamble or arm.preflight or arm.receipts or arm.setup or study.trees[arm.home]:
        raise InputError(f"arms/{name} has more than files/, which is all that can be split.")
    return study.trees[arm.files]


def _only(inputs: Tree, tasks: Sequence[str]) -> Tree:
    def is_wanted(path: str) -> bool:
        root, name, *_ = *path.split("/"), ""
        is_of_a_task = root in ("benchmarks", "oracles") and name not in ("", STORE_NAME)
        return not is_of_a_task or name in tasks or name.removesuffix(".py") in tasks

    return {path: entry for path, entry in inputs.items() if is_wanted(path)}


def _run(root: Path, inputs: Tree, trying: Trying, progress: Progress) -> tuple[Results, Path]:
    """A paid run of this very study is finished, and never paid for again."""
    write_study(inputs, root)
    chosen = replace(trying.chosen, tasks=(), suites=(), repeats=None, fits_budget=True)
    with open_study(root, progress.notify) as (root, study):
        if not chosen.model:
            return run_study(root, study, chosen, trying.engine, progress)
        receipt = _receipt(root, study, chosen.model)
        if earlier := _paid_run(root, study, chosen.model):
            results, run = resume_run(root, study, earlier, chosen, trying.engine, progress)
        elif receipt.exists():
            raise InputError(
                f"This step was paid for, and its run is no longer in {root / 'results'}. Put it "
                f"back. To pay for it again, delete {receipt} or name a new folder with --output."
            )
        else:
            results, run = run_study(root, study, chosen, trying.engine, progress)
        write_atomically(receipt, f"{root.name}/results/{run.name}\n")
        return results, run


def _receipt(root: Path, study: Study, model: str) -> Path:
    """A file outside a step's folder that shows it to have been paid for."""
    digest = hashlib.sha256(f"{model} {trees.digest(study.inputs)}".encode()).hexdigest()
    return root.parent / "paid" / f"{root.name}-{digest[:12]}.txt"


def _paid_run(root: Path, study: Study, model: str) -> Path | None:
    for run in sorted(filter(is_run, root.glob("results/*/")), reverse=True):
        if run.name.endswith("-rehearsal"):
            continue
        try:
            earlier = read_manifest(run)
        except InputError:
            if (run / REPLACED).exists():  # it was of a study that has been replaced since
                continue
            raise
        if earlier.setup.model == model and not earlier.drift(Manifest.of(study.inputs)):
            return run
    return None


def _analysis(own: Analysis, primary: str | None, checks: Collection[str]) -> dict[str, Any]:
    """The study's own, unless --primary names another outcome. Its claim is about other arms."""
    analysis = own.model_dump(exclude={"claim"}, exclude_defaults=True)
    if primary in checks:
        primary = f"{CHECK}{primary}"
    analysis["primary"] = primary or own.primary
    return analysis


def ablate_layer(source: LayerSource, trying: Trying, progress: Progress) -> Ablated:
    study = source.study or (Path.cwd() if Path("study.toml").exists() else None)
    with ExitStack() as stack:
        history = None if study else stack.enter_context(open_history(Path.cwd()))
        home = history.root if history else Path(study or "").resolve()
        layer = working_layer(history, progress) if history else _arm_of(home, source.arm)
        if not layer:
            raise repository_setup.no_layer(home)
        root = trying.output or default_place(home, "-ablate")
        own = None if history else load_study(read_inputs(home, progress.warn))
        inputs, settings = borrowed(own) if own else ({}, {})
        given, files = trying.frame(home)
        given["checks"] = settings.get("checks", {}) | given["checks"]
        settings |= {key: value for key, value in given.items() if value}
        settings = with_secrets(settings, trying.secrets)
        analysis = own.config.analysis if own else Analysis()
        settings["analysis"] = _analysis(analysis, source.primary, given["checks"])
        inputs = {**inputs, **files}
        agent = settings.get("agent", {}).get("kind", DEFAULT_AGENT)
        shared = {path: entry for path, entry in inputs.items() if path.startswith("agent/")}
        probed = {**settings, "exclude": []}
        found = repository_setup.look_at_layers(
            root, probed, shared, {WHOLE: layer}, trying, progress
        )
        repository_setup.refuse_unseen(found)
        unseen = [part.name for part in found.get(WHOLE, ()) if part.state == "missing"]
        pieces = pieces_to_vary(layer, source.parts, agent, unseen)
        design = AblationDesign(layer, pieces, agent, repository_setup.faulty(found.get(WHOLE, ())))
        whole = {**inputs, "study.toml": toml(settings), **design.arm(WHOLE, pieces)}
        if history:
            inputs |= repository_setup.mine_for(history, root, whole, trying, progress).inputs
        loaded = load_study(trees.overlay(inputs, whole))
        tasks = select_tasks(loaded, trying.chosen.tasks, trying.chosen.suites)
        names = [
            task.name for task in shuffled(tasks, loaded.config.seed, "ablate") if task.has_oracle
        ]
        settings |= {"control": WHOLE, "exclude": []}
        stages = _Stages(root, inputs, settings, design, trying, progress)
        guess = guess_trial_cost(loaded.config, trying.chosen.model, tokens_of(layer, agent) // 2)
        return stages.run(names, guess)


@dataclass(frozen=True)
class _Stages:
    root: Path
    inputs: Tree
    settings: Mapping[str, Any]
    design: AblationDesign
    trying: Trying
    progress: Progress

    def _stage(
        self,
        name: str,
        tasks: Sequence[str],
        arms: Mapping[str, Sequence[str]],
        budget: float | None,
        **settings: object,
    ) -> tuple[Results, Path]:
        inputs = {**_only(self.inputs, tasks), "study.toml": toml({**self.settings, **settings})}
        for arm, kept in arms.items():
            inputs |= self.design.arm(arm, kept)
        trying = replace(self.trying, chosen=replace(self.trying.chosen, budget_usd=budget))
        return _run(self.root / name, inputs, trying, self.progress)

    def run(self, tasks: list[str], guess: CostGuess | None) -> Ablated:
        design = self.design
        chosen = self.trying.chosen
        count = len(self.design.pieces)
        if len(tasks) < 2:
            raise InputError(
                "ablate needs two tasks with oracles: to choose parts, and to confirm."
            )
        spare = len(tasks) - fewest_tasks(count)
        held = max(len(tasks) // 3, min(fewest_tasks(1), spare), 1)
        if spare < fewest_tasks(1):
            self.progress.warn(
                f"{len(tasks)} tasks are too few. It takes "
                f"{fewest_tasks(count) + fewest_tasks(1)}: {fewest_tasks(count)} for verdicts on "
                f"{count} parts, and the rest to confirm"
            )
        arms = design.mixes()
        parts = design.parts()
        repeats = chosen.repeats or 1
        share = chosen.budget_usd and round(SHARE_TO_CHOOSE * chosen.budget_usd, 6)
        listed = (f"  {part['tokens']:>6,}  {name}" for name, part in parts.items())
        self.progress.notify("\n".join(["Parts, with their tokens in each request:", *listed]))
        prospect = outlook(len(tasks) - held, len(arms), repeats, guess, share, count)
        prospect += f" Confirming takes up to {2 * held * CONFIRMING_REPEATS} trials more."
        is_rehearsal = not chosen.model and AGENTS[design.agent].is_known
        if not is_rehearsal:
            self.progress.notify(prospect)
        first = self._stage(
            "parts",
            tasks[held:][: 1 if is_rehearsal else None],
            arms,
            share,
            parts=parts,
            repeats=repeats,
        )
        results = first[0]
        if is_rehearsal or not results.complete or results.stopped:
            again = "Once that run is finished, run this command again: it goes on from there."
            return Ablated(first, notes=[prospect if is_rehearsal else again])
        measured = {found.arm for found in results.primary if found.delta is not None}
        if not measured.issuperset(design.pieces):
            unknown = f"'{results.analysis.primary}' is unknown for some parts, so none is dropped."
            return Ablated(first, notes=[unknown])
        earned = {found.arm for found in results.part_effects if _earns_its_place(found, results)}
        kept = [name for name in design.pieces if name in earned]
        if len(kept) == count:
            return Ablated(first, notes=["Every part stays, so there is nothing to trim."])
        trimmed = _write_layer(trees.overlay(design.files(kept)), self.root)
        saved = tokens_of(design.layer, design.agent) - tokens_of(design.files(kept), design.agent)
        dropped = [name for name in design.pieces if name not in kept]
        gone = ", ".join(f"'{name}'" for name in dropped)
        note = (
            f"The trimmed layer is in {trimmed}. It drops {gone}: {saved:,} tokens in each request."
        )
        left = None
        if chosen.budget_usd:
            left = round(chosen.budget_usd - charged_usd(first[1]), 6)
            if left <= 0:
                spent = (
                    "It is not confirmed: the budget is spent. Run this again with a larger one."
                )
                return Ablated(first, None, [note, spent], trimmed, dropped)
        both = {WHOLE: list(design.pieces), TRIMMED: kept}
        second = self._stage("confirm", tasks[:held], both, left, repeats=CONFIRMING_REPEATS)
        return Ablated(first, second, [note, _confirmation(second[0])], trimmed, dropped)


def _write_layer(layer: Tree, root: Path) -> Path:
    """Beside any other, which its owner may have edited."""
    for folder in (root / (TRIMMED + (f"-{n}" if n > 1 else "")) for n in itertools.count(1)):
        if not folder.exists():
            folder.mkdir()
            trees.write_directory(layer, folder)
        if trees.digest(trees.read_directory(folder)) == trees.digest(layer):
            break
    return folder


def _earns_its_place(found: Comparison, results: Results) -> bool:
    """It helps, or may well: its estimate is beyond the margin."""
    gain = -(found.delta or 0) if found.ratio else found.delta or 0
    return found.verdict == "helps" or (
        found.verdict == "inconclusive" and gain > results.analysis.margin
    )


def _confirmation(results: Results) -> str:
    if not results.complete or results.stopped:
        return "It is not confirmed yet. Run this command again: it goes on from that run."
    found = [*results.primary, *results.comparisons, *checked(results)]
    if any(each.verdict == "hurts" for each in found):
        return "On tasks that did not choose it, it does worse. Keep the whole layer."
    if any(not each.ratio and (each.delta or 0) < -results.analysis.margin for each in found):
        return "It is not confirmed, and may do worse. Keep the whole layer."
    if any(each.verdict in ("helps", "equivalent") for each in results.primary):
        return "It is confirmed, on tasks that did not choose it."
    return "It is not confirmed: adopt it only if you accept the low end of its interval."
