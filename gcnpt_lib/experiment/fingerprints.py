"""Hashes of a job's arguments and of its stage's source files. They only guard resuming."""

import ast
import hashlib
import sys
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import fields, is_dataclass
from functools import cache
from itertools import chain
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import joblib
import torch

LIBRARY = Path(__file__).parents[1]
STUDIES = "gcnpt_course.studies"  # hashed without the rest of its package, which only plots
PRETRAINING = "gcnpt_lib.experiment.pretraining"
# The entries of LIBRARY that a stage's results do not depend on. A new entry counts for both.
UNUSED_BY_JOBS = {"io", "cli.py", "experiment"}
UNUSED_BY_PRETRAINING = {"adapt", "baselines", "completion", "data"}
UNUSED_BY_PRETRAINING |= {"api.py", "embedding.py", "preprocessing.py", "transforms.py"}

# A file that is edited while the process runs may be loaded in either version.
_source_versions: defaultdict[Path, set[str]] = defaultdict(set)


class ArgumentHasher(joblib.hashing.NumpyHasher):
    """joblib's hasher, for values whose pickle omits their content or holds a memory address."""

    def __init__(self, modules: set[str]) -> None:
        """`modules` collects the modules that define the hashed functions and types."""
        super().__init__()
        self.modules = modules

    def reducer_override(self, value: Any) -> Any:
        state = self._get_state(value)
        # As a state, it is pickled after `value` is memoized, so a function may refer to itself.
        return NotImplemented if state is None else (object, (), state)

    def memoize(self, value: Any) -> None:
        if isinstance(value, type) or not (isinstance(value, tuple) or is_dataclass(value)):
            super().memoize(value)  # shared settings must hash like equal copies

    def _get_state(self, value: Any) -> Any:
        """Return what replaces `value` in the pickle, or None to pickle `value` itself."""
        if isinstance(value, ModuleType):
            self.modules.add(value.__name__)
            return "module", value.__name__
        if isinstance(value, type | FunctionType):
            self.modules.add(str(value.__module__))
            return None if _is_importable(value) else _get_definition(value)
        if hasattr(type(value), "get_cache_key"):
            return type(value), value.get_cache_key()
        if is_dataclass(value):  # without its cached properties
            return type(value), [getattr(value, field.name) for field in fields(value)]
        match value:
            case dict():  # joblib would sort the keys, but the order of tasks changes a result
                return type(value), [*value.items()], getattr(value, "__dict__", None) or None
            case frozenset():
                return "frozenset", set(value)
            case Path():
                return "path", str(value.absolute()), value.is_file() and hash_file(value)
            case torch.Tensor():
                return "tensor", str(value.dtype), value.detach().cpu().to_dense().tolist()
            case CodeType():  # without the file name, which differs for each notebook kernel
                names = value.co_names, value.co_varnames, value.co_freevars
                return "code", value.co_code, value.co_consts, value.co_exceptiontable, names
            case property():
                return "property", value.fget, value.fset
            case staticmethod() | classmethod():
                return type(value), value.__func__
        is_wrapper = callable(value) and hasattr(value, "__wrapped__")  # as from functools.cache
        return ("wrapper", value.__wrapped__) if is_wrapper else None


def compute_source_hashes(stage: str, modules: Iterable[str] = ()) -> dict[str, str]:
    """Hash the library's source files that a stage depends on, and those of `modules`.

    Args:
        stage: The module of a job's function. Only `PRETRAINING` depends on fewer files.
        modules: Module names. One outside the library stands for its whole package, unless it
            is part of the Python installation.

    Returns:
        Each file's hash, by its path from the parent of its package.
    """
    unused = UNUSED_BY_JOBS | (UNUSED_BY_PRETRAINING if stage == PRETRAINING else set())
    files = {p for p in LIBRARY.rglob("*.py") if p.relative_to(LIBRARY).parts[0] not in unused}
    names = {path: path.relative_to(LIBRARY.parent) for path in files}
    for module in sorted(modules):
        names |= _list_module_files(module)
    for path in names:
        _source_versions[path].add(_hash_source(path.read_bytes()))
    return {names[p].as_posix(): "+".join(sorted(_source_versions[p])) for p in sorted(names)}


def hash_file(path: Path) -> str:
    """Return a hash of the content of the file at `path`."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def list_changed_keys(old: dict[str, str], new: dict[str, str]) -> list[str]:
    """Return the keys that have different hashes in `old` and `new`, or are in only one."""
    return [key for key in old | new if old.get(key) != new.get(key)]


def _list_module_files(module: str) -> dict[Path, Path]:
    package = STUDIES if module.startswith(STUDIES) else module.partition(".")[0]
    if package == "gcnpt_lib":  # of the runner, only the modules that define a job count
        package = module if module.startswith("gcnpt_lib.experiment") else ""
    elif not getattr(sys.modules.get(package), "__file__", None):  # a namespace package
        package = module
    path = Path(getattr(sys.modules.get(package), "__file__", None) or "")
    is_installed = any(path.is_relative_to(Path(p, "lib")) for p in (sys.prefix, sys.base_prefix))
    if module == "__main__" or path.suffix != ".py" or is_installed:
        return {}
    is_package = path.name == "__init__.py"
    root = path.parents[package.count(".") + is_package]
    return {p: p.relative_to(root) for p in (path.parent.rglob("*.py") if is_package else [path])}


@cache
def _hash_source(source: bytes) -> str:
    """Hash the syntax tree, so that comments, docstrings and layout do not count."""
    tree = ast.parse(source)
    for node in ast.walk(tree):
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef):
            node.body = node.body[ast.get_docstring(node) is not None :]
    return joblib.hash(ast.dump(tree))


def _is_importable(value: type | FunctionType) -> bool:
    """Whether a source file defines `value`, in contrast to a notebook, a closure or a lambda."""
    if isinstance(value, FunctionType):
        attribute = getattr(sys.modules.get(value.__module__), value.__qualname__, None)
        return value.__module__ != "__main__" and attribute is value
    return value.__module__ != "__main__" and "<locals>" not in value.__qualname__


def _get_definition(value: type | FunctionType) -> tuple[Any, ...]:
    if isinstance(value, type):
        members = {
            name: member
            for name, member in vars(value).items()
            if not name.startswith(("__", "_abc_"))
            or (isinstance(member, FunctionType) and not name.startswith("__annotate"))
        }
        return "class", value.__qualname__, value.__bases__, members
    # A module's globals are covered by its source hash. A notebook has no source file.
    has_source = value.__module__ != "__main__" and "__file__" in value.__globals__
    names = [] if has_source else _list_names(value.__code__)
    variables = {name: value.__globals__[name] for name in names if name in value.__globals__}
    closure = [cell.cell_contents for cell in value.__closure__ or ()]
    defaults = value.__defaults__, value.__kwdefaults__
    return "function", value.__module__, value.__code__, defaults, closure, variables


def _list_names(code: CodeType) -> list[str]:
    nested = (constant for constant in code.co_consts if isinstance(constant, CodeType))
    return [*code.co_names, *chain.from_iterable(map(_list_names, nested))]
