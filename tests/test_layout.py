import ast
from collections import defaultdict
from pathlib import Path

import armslength

SOURCE = Path(armslength.__file__).parent
TESTS = Path(__file__).parent
# These are copied byte for byte into imported tasks, whose hashes cover them.
COPIED = SOURCE / "benchmarks/appworld/programs"
MODULES = sorted(path for path in SOURCE.rglob("*.py") if path.parent != COPIED)


def classes():
    for path in MODULES:
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.ClassDef):
                yield path, node


def repeated(named_paths):
    paths = defaultdict(list)
    for name, path in named_paths:
        paths[name].append(str(path.relative_to(SOURCE)))
    return {name: places for name, places in paths.items() if len(places) > 1}


def test_no_two_files_have_one_name():
    named = [(path.name, path) for path in MODULES if path.name != "__init__.py"]
    assert repeated(named) == {}


def test_no_two_classes_have_one_name():
    assert repeated((node.name, path) for path, node in classes()) == {}


def test_each_class_says_what_it_is():
    silent = []
    for path, node in classes():
        # These programs are copied into studies, whose hashes would change with them.
        if "programs" not in path.parts and not ast.get_docstring(node):
            silent.append(f"{path.name}: {node.name}")
    assert silent == []


def test_each_folder_of_tests_is_a_folder_of_the_source():
    tested = {path.parent.relative_to(TESTS) for path in TESTS.glob("*/test_*.py")}
    assert tested
    assert [folder for folder in tested if not (SOURCE / folder).is_dir()] == []
