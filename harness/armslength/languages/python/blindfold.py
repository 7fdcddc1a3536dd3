"""Keeps a project's code from seeing the tests that call it. It runs in sandboxes, on Python 3.8+.

Its text is run at the top of the project's modules, and only in the extra test runs that show
whether a pass depends on such a look. Ordinary uses of frames, such as finding the caller's
module or line, work as before.
"""

import builtins
import dis
import gc
import glob
import inspect
import io
import os
import re
import sys
import tempfile
import tokenize
import types
from collections.abc import Callable
from contextlib import suppress
from typing import Any

COMPARISON = dis.opmap["COMPARE_OP"]
STANDARD_LIBRARY = os.path.dirname(os.__file__)
MOST_WORDS = 1000
DEFINITIONS = (type, types.FunctionType, types.ModuleType)


class Blindfold:
    """The patches to one Python process that hide the tests from the project's code."""

    def __init__(self, root: str, tests: "list[str]", is_on: bool) -> None:
        """While it is off it does the same work, and hides nothing."""
        self.root = root + "/"
        self.tests = {self.root + path for path in tests}
        program = sys.argv[0] if sys.argv else ""
        if os.path.basename(program) in tests:  # an oracle that is one script
            self.tests.add(os.path.abspath(program))
        self.is_on = is_on

    def is_project(self, filename: str) -> bool:
        if filename.startswith("<") or "/site-packages/" in filename:
            return False
        path = os.path.abspath(filename)
        return path.startswith(self.root) and path not in self.tests

    def must_hide(self, reader: types.FrameType) -> bool:
        return self.project_asks(reader) and self.is_on

    def project_asks(self, reader: "types.FrameType | None") -> bool:
        """Whether the project is asking, by itself or through the standard library."""
        while reader:
            filename = reader.f_code.co_filename
            if filename.startswith("<frozen importlib"):
                return False
            is_standard = filename.startswith(STANDARD_LIBRARY) and "-packages/" not in filename
            if not (is_standard or filename.startswith("<")):
                return self.is_project(filename)
            reader = reader.f_back
        return False

    def hide_tests(self) -> None:
        self._filter(types.FrameType, "f_locals", self._variables)
        self._filter(types.FrameType, "f_globals", self._variables)
        self._filter(types.CodeType, "co_consts", self._constants)
        getattr(sys, "_clear_internal_caches", sys._clear_type_cache)()  # renamed in 3.13
        self._blank_test_files()
        sys.addaudithook(self._refuse)

    def _blank_test_files(self) -> None:
        """Code that reads a test and takes nothing from it, as a log of callers does, goes on."""
        real_open = io.open

        def blanking_open(file: Any, *arguments: Any, **options: Any) -> Any:
            is_path = isinstance(file, (str, os.PathLike))
            if is_path and os.path.abspath(file) in self.tests and self.must_hide(sys._getframe(1)):
                with tempfile.NamedTemporaryFile("w", delete=False) as blank:
                    blank.write("pass\n" * os.path.getsize(file))
                file = blank.name
            return real_open(file, *arguments, **options)

        for module, name in ((builtins, "open"), (io, "open"), (tokenize, "_builtin_open")):
            setattr(module, name, blanking_open)

    def _filter(self, owner: type, name: str, hide: "Callable[[Any, Any], Any]") -> None:
        # A built-in type refuses setattr, and this is the dictionary behind it.
        attributes = gc.get_referents(owner.__dict__)[0]
        original = attributes[name]

        def read(instance: object) -> Any:
            value = original.__get__(instance)
            return hide(instance, value) if self.must_hide(sys._getframe(1)) else value

        attributes[name] = property(read)

    def _variables(self, frame: types.FrameType, variables: Any) -> Any:
        filename = frame.f_code.co_filename
        is_test = os.path.abspath(filename) in self.tests
        if not (is_test or "/_pytest/" in filename or "/pluggy/" in filename):
            return variables
        visible = {}
        for name, value in variables.items():
            if name.startswith("__") or isinstance(value, DEFINITIONS):
                visible[name] = value
        return visible

    def _constants(self, code: types.CodeType, constants: Any) -> Any:
        if os.path.abspath(code.co_filename) in self.tests:
            return (None,) * len(constants)
        return constants

    def _refuse(self, event: str, arguments: "tuple[Any, ...]") -> None:
        if event == "open" and isinstance(arguments[0], (str, bytes, os.PathLike)):
            shows_tests = os.path.abspath(os.fsdecode(arguments[0])) in self.tests
        elif event in ("os.system", "subprocess.Popen"):
            shows_tests = self._names_tests(repr(arguments[:2]))
        else:
            shows_tests = event in ("gc.get_objects", "gc.get_referrers")
        if shows_tests and self.must_hide(sys._getframe(1)):
            raise PermissionError("the tests are hidden from the code that they test")

    def _names_tests(self, command: str) -> bool:
        """Whether a word of the command is a test file, or a folder of the project that has one."""
        for word in re.findall(r"[\w./*?-]+", command)[:MOST_WORDS]:
            if not os.path.abspath(word).startswith(self.root):
                continue
            for path in map(os.path.abspath, glob.glob(word)):
                if any((test + "/").startswith(path + "/") for test in self.tests):
                    return True
        return False

    def refuse_wildcards(self) -> None:
        sys.setprofile(self._watch_comparison)

    def _watch_comparison(self, frame: types.FrameType, event: str, result: object) -> None:
        """Fails a test's comparison that holds only because one side is equal to anything."""
        caller = frame.f_back
        code = frame.f_code
        if event != "return" or not caller or not result_is_true(result):
            return
        if caller.f_code.co_code[caller.f_lasti] != COMPARISON:
            return
        if self.project_asks(caller):
            return
        if not (self.is_project(code.co_filename) or code.co_filename.endswith("/mock.py")):
            return
        variables = frame.f_locals
        operands = [variables.get(name) for name in code.co_varnames[: code.co_argcount]]
        if code.co_flags & inspect.CO_VARARGS:
            operands += variables[code.co_varnames[code.co_argcount + code.co_kwonlyargcount]]
        if len(operands) < 2 or type(operands[0]) is type(operands[1]):
            return
        if equals_anything(operands[0], operands[1]) and self.is_on:
            raise AssertionError("this value is equal to anything")


def result_is_true(result: object) -> bool:
    return isinstance(result, int) and result != 0


def equals_anything(value: object, expected: object) -> bool:
    """Or anything of the expected value's type."""
    for stranger in (object(), far_from(expected)):
        with suppress(Exception):  # many a real __eq__ expects its own kind
            if result_is_true(value == stranger):
                return True
    return False


def far_from(value: Any) -> object:
    """A value of the same built-in type, which nothing honest could take for it."""
    kind = type(value)
    if kind in (int, float):
        return -value - 7919 if 0 <= value < float("inf") else 7919
    if kind is str:
        return "x7919" + value + "x7919"
    if kind is bytes:
        return b"x7919" + value + b"x7919"
    if kind in (list, tuple, set, frozenset):
        return kind(["x7919"])
    if kind is dict:
        return {"x7919": 7919}
    return object()


def install(root: str, tests: "list[str]", methods: "list[str]", is_on: bool) -> None:
    """Once in a process, however many modules ask."""
    if not hasattr(sys, "_blindfold"):
        blindfold = Blindfold(root, tests, is_on)
        vars(sys)["_blindfold"] = blindfold
        for method in methods:
            getattr(blindfold, method)()
