"""An arm's folder into an arm, with all that it inherits from the arm that it extends."""

import json
import re
from dataclasses import replace

from armslength import trees
from armslength.agents.claude_plugins.installation import SETTINGS, install
from armslength.agents.claude_plugins.plugin import MANIFEST, NAME, Plugin
from armslength.agents.settings_files import read_settings
from armslength.errors import InputError
from armslength.study.config import ArmConfig, Receipt
from armslength.study.input_folder import Folder
from armslength.study.model import Arm, TreeHash, TreeStore, bare_arm
from armslength.study.parsing import choices, decode

TOOLS_FILE = re.compile(r"\.(git(keep|ignore|attributes)|keep|[_#].*|.*\.sw.)")  # git's, editors'
ONE_FOLDER_EACH = "Put each plugin's own files in plugins/NAME/."
MOVE_IT = "Move it under files/ to lay it over the repository."


def load_arm(
    name: str, folders: dict[str, Folder], store: TreeStore, heirs: tuple[str, ...] = ()
) -> Arm:
    """`heirs` are the arms that extend this one and are being loaded."""
    folder = folders[name]
    _refuse_misplaced_files(folder)
    config = folder.config("arm.toml", ArmConfig)
    where = folder.name("arm.toml")
    parent = bare_arm(store)
    if config.extends:
        if config.extends not in folders:
            raise InputError(
                f"{where}: 'extends' is '{config.extends}', which is no arm. "
                + choices(config.extends, folders)
            )
        if config.extends in (name, *heirs):
            raise InputError(f"{where}: 'extends' leads back to this arm. Break the circle.")
        parent = load_arm(config.extends, folders, store, (name, *heirs))

    plugins = _plugins_with_inherited(name, folders)
    files, home = _lay_over(parent, [folder], plugins, store)
    for receipt in config.receipts:
        _check_schema(where, receipt, Folder(folder.name("files"), store[files]))
    task_folders = folder.folder("tasks")
    by_task = {}
    for task in (*parent.by_task, *task_folders.folders()):
        own = [folder, task_folders.folder(task)]
        by_task[task] = _lay_over(parent.on(task), own, plugins, store)

    given = config.model_fields_set
    return Arm(
        name=name,
        description=config.description,
        preamble=config.preamble if "preamble" in given else parent.preamble,
        preflight=config.preflight if "preflight" in given else parent.preflight,
        receipts=(*parent.receipts, *config.receipts),
        files=files,
        home=home,
        by_task=by_task,
        accept_cuts=(*parent.accept_cuts, *config.accept_cuts),
        setup=config.setup,
        former_names=tuple(config.former_names),
        invoke=config.invoke if "invoke" in given else parent.invoke,
        rehearsed_commands=(*parent.rehearsed_commands, *config.rehearsed_commands),
        agent=config.agent or parent.agent,
        model=config.model or parent.model,
    )


def _refuse_misplaced_files(folder: Folder) -> None:
    folder.allow_only("arm.toml", "files", "home", "plugins", "tasks", remedy=MOVE_IT)
    for path in folder.tree:
        if path.startswith(".") and not TOOLS_FILE.fullmatch(path):
            raise InputError(f"{folder.name(path)} would be ignored. {MOVE_IT}")
    task_folders = folder.folder("tasks")
    task_folders.allow_only(*task_folders.folders(), remedy="Each task has a folder here.")
    for task_folder in task_folders.folders().values():
        task_folder.allow_only("files", "home", remedy=MOVE_IT)


def plugins_of(arm: Folder) -> list[Plugin]:
    """Those in its own plugins/."""
    folder = arm.folder("plugins")
    if MANIFEST in folder.tree:
        raise InputError(f"{folder.name(MANIFEST)} would be ignored. {ONE_FOLDER_EACH}")
    folder.allow_only(*folder.folders(), remedy=ONE_FOLDER_EACH)
    plugins = []
    for name, own in folder.folders().items():
        plugin = Plugin.in_folder(name, _checked_layer(own))
        if not NAME.fullmatch(name):
            raise InputError(f"{folder.name(name)} cannot be a plugin's name. Rename the folder.")
        if plugin.is_a_marketplace:
            raise InputError(f"{folder.name(name)} is a marketplace. {ONE_FOLDER_EACH}")
        plugins.append(replace(plugin, files=plugin.files_without_evals))
    return plugins


def _plugins_with_inherited(name: str, folders: dict[str, Folder]) -> list[Plugin]:
    extends = folders[name].config("arm.toml", ArmConfig).extends
    inherited = _plugins_with_inherited(extends, folders) if extends else []
    return [*inherited, *plugins_of(folders[name])]


def _lay_over(
    parent: Arm, folders: list[Folder], plugins: list[Plugin], store: TreeStore
) -> tuple[TreeHash, TreeHash]:
    """The parent's files and its home, each with those of the folders laid over it."""
    files = [store[parent.files]]
    home = [store[parent.home]]
    for folder in folders:
        files.append(_checked_layer(folder.folder("files")))
        home.append(_checked_layer(folder.folder("home")))
    all_files = trees.overlay(*files)
    all_home = trees.overlay(*home)
    if plugins and SETTINGS in all_home and read_settings(SETTINGS, all_home[SETTINGS]) is None:
        raise InputError(
            f"{folders[0].name('home')}/{SETTINGS} is not a JSON object, so the arm's plugins "
            "cannot be enabled in it. Correct its syntax."
        )
    return store.add(all_files), store.add(install(plugins, all_files, all_home))


def _checked_layer(folder: Folder) -> trees.Tree:
    for path, entry in folder.tree.items():
        if entry.kind == "link" and trees.link_target(path, entry).split("/")[0] in ("", ".."):
            raise InputError(
                f"{folder.name(path)} links out of the arm, so the agent would find nothing "
                "there. Put a copy in its place."
            )
    return folder.tree


def _check_schema(where: str, receipt: Receipt, files: Folder) -> None:
    if receipt.schema_path is None:
        return
    from jsonschema import Draft202012Validator, SchemaError
    from jsonschema.validators import validator_for

    name = files.name(receipt.schema_path)
    content = files.read(receipt.schema_path)
    if content is None:
        raise InputError(f"{where}: 'receipts.schema' names {name}, which is missing. Add it.")
    try:
        schema = json.loads(decode(name, content))
        if not isinstance(schema, dict):
            raise SchemaError("it is not an object")
        validator_for(schema, Draft202012Validator).check_schema(schema)
    except (json.JSONDecodeError, SchemaError) as error:
        cause = str(error).splitlines()[0]
        raise InputError(f"{name}: not a valid JSON Schema: {cause}. Correct it.") from None
