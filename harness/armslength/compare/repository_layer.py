"""A repository's layer against no layer, against itself less a part, or against an older one."""

import os
from dataclasses import dataclass, field, replace
from pathlib import Path

from armslength import trees
from armslength.agents import AGENTS
from armslength.compare import repository_setup
from armslength.compare.pull_request import Gates
from armslength.compare.repository_setup import Trying
from armslength.errors import InputError
from armslength.gateway.providers import find_accounts
from armslength.generated_study import arm_inputs, toml, write_study
from armslength.layers.in_repository import find_layer
from armslength.layers.pieces import find_piece, without_pieces
from armslength.loading.open_study import open_study
from armslength.loading.secret_rule import with_secrets, without_secrets
from armslength.mining.add_tasks import open_history, with_any_task, working_layer, write_notes
from armslength.mining.history import History
from armslength.mining.miner import USUAL_LIMIT
from armslength.report import arm_names
from armslength.report.markdown import markdown_summary
from armslength.report.outlook import guess_trial_cost, outlook
from armslength.report.suggested_commands import Whereabouts
from armslength.results.records import Results
from armslength.run.progress import Progress
from armslength.run.start import run_study
from armslength.storage import default_place, write_atomically
from armslength.study.config import DEFAULT_AGENT
from armslength.trees import Tree

ARM = arm_names.LAYER
MOST_TASKS = 100
MOST_REPEATS = 5


@dataclass
class Compared:
    results: Results
    folder: Path
    notes: list[str] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)

    def write_summary(self, path: Path | None, where: Whereabouts) -> Path:
        text = markdown_summary(self.results, where, self.notes, self.failures)
        write_atomically(path := path or self.folder / "summary.md", text)
        return path


def _control(
    history: History, layer: Tree, part: str | None, revision: str | None
) -> tuple[str, Tree, str, str]:
    """Its name, its files, its description, and the words that follow the layer's name for it."""
    if part and revision:
        raise InputError("--without and --against each make the control. Give one of them.")
    if revision:
        commit = history.commit(revision)
        earlier = find_layer(history.tree(history.listing(commit.hexsha)))[0]
        about = f"The layer at {commit.hexsha[:12]}."
        return arm_names.PREVIOUS, earlier, about, f"at {commit.hexsha[:7]}"
    if not layer:
        raise repository_setup.no_layer(history.root)
    if part:
        name, piece = find_piece(part, layer)
        reduced = without_pieces(layer, [piece])
        return arm_names.REDUCED, reduced, f"The layer without {name}.", f"without '{name}'"
    return arm_names.EMPTY, {}, "With no layer.", ""


def compare_layer(
    trying: Trying, part: str | None, revision: str | None, gates: Gates | None, progress: Progress
) -> Compared:
    with open_history(Path.cwd()) as history:
        layer = working_layer(history, progress)
        control, other, description, difference = _control(history, layer, part, revision)
        other = without_secrets(other, (), progress.warn, f"{revision}:")
        purpose = "" if control == arm_names.EMPTY else f"-{control}"
        root = trying.output or default_place(history.root, purpose)
        done = Compared(Results(run="", rehearsal=True, trials=[]), root)
        settings, files = trying.frame(history.root)
        settings = with_secrets(settings, trying.secrets)
        if trees.digest(layer) == trees.digest(other):
            done.notes.append(f"The layer is unchanged since {revision}, so nothing was run.")
            return done
        providers = AGENTS[settings.get("agent", {}).get("kind", DEFAULT_AGENT)].providers
        if gates and trying.chosen.model and not find_accounts(providers, os.environ):
            progress.warn("there is no key, so no trial will run")
            trying = replace(trying, chosen=replace(trying.chosen, model=None), command=None)
        chosen, both = trying.chosen, {control: other, ARM: layer}
        found = repository_setup.look_at_layers(
            root, settings, files, both, trying, progress, may_be_all=bool(gates)
        )
        done.results.layers = found
        if gates:
            done.failures = list(gates.failures(done.results, ARM, control))
            if done.failures or not (chosen.model or trying.command):
                done.notes.append("Only delivery and tokens were checked: no trial was run.")
                return done
        if chosen.model:
            repository_setup.refuse_unseen(found)
        repeats = chosen.repeats or (MOST_REPEATS if chosen.budget_usd else 3)
        labels = {}
        if difference:
            labels[control] = f"{arm_names.layer_name(found.get(ARM, ()))} {difference}"
        files["study.toml"] = toml(
            {"control": control, "repeats": repeats, **settings, "labels": labels}
        )
        for name, about in ((control, description), (ARM, "The repository's layer.")):
            accepted = repository_setup.faulty(found.get(name, ()))
            files |= arm_inputs(name, both[name], about, accepted)
        tokens = sum(each.tokens for parts in found.values() for each in parts) // 2
        guess = guess_trial_cost(with_any_task(files).config, chosen.model, tokens)
        if guess and chosen.budget_usd and not trying.mining.limit:  # tasks tell more than repeats
            limit = min(max(int(chosen.budget_usd / guess[0] / 2), USUAL_LIMIT), MOST_TASKS)
            trying = replace(trying, mining=replace(trying.mining, limit=limit))
        mined = repository_setup.mine_for(history, root, files, trying, progress)
        write_study({**files, **mined.inputs}, root)
        write_notes(mined, root)
    progress.notify(f"Study: {root}")
    prospect = outlook(len(mined.kept), 2, repeats, guess, chosen.budget_usd)
    if chosen.model:
        progress.notify(prospect)
    with open_study(root, progress.notify) as (root, study):
        fitted = replace(chosen, fits_budget=True, repeats=None if chosen.model else chosen.repeats)
        done.results, done.folder = run_study(root, study, fitted, trying.engine, progress, found)
    if done.results.rehearsal:
        failed = [t for t in done.results.trials if t.oracle_pass is False]
        done.notes += [
            f"The commit's own change fails {t.task} in {t.arm}: see why first." for t in failed
        ]
        done.notes.append(prospect)
    done.failures = list(gates.failures(done.results, ARM, control)) if gates else []
    return done
