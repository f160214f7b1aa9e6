"""Hashes of values and of code, which decide whether a job's record can be reused.

Code is compared as bytecode. That omits comments, layout and the names of local variables, and
keeps every other name, because a keyword argument or `getattr` can observe it.
"""

import ast
import dis
import hashlib
import json
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import fields, is_dataclass
from functools import cache, partial
from pathlib import Path
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import joblib
import torch

PACKAGE = "gcnpt_lib"
PACKAGE_DIRECTORY = Path(__file__).parents[1]
# Only `Graph.read` uses this import. Following it would tie every job to the file readers.
IGNORED_IMPORTS = {"gcnpt_lib.graph": "gcnpt_lib.io"}

# A file that is edited while the process runs may be loaded in either version.
_source_versions: defaultdict[Path, set[str]] = defaultdict(set)


class ValueHasher:
    """Hashes values by content, and collects the modules that define their types and functions."""

    def __init__(self) -> None:
        self.modules: set[str] = set()
        self._definitions: list[Any] = []

    def compute_hash(self, value: Any) -> str:
        """Return 16 hexadecimal digits. An object with `get_cache_key()` is replaced by its result."""
        self._definitions = []
        return _hash_json(self._describe(value))

    def _describe(self, value: Any) -> Any:
        if value is None or isinstance(value, str | int | float):
            return value
        if isinstance(value, Path):
            content_hash = hash_file(value) if value.is_file() else None
            return ["path", value.absolute().as_posix(), content_hash]
        if isinstance(value, ModuleType):
            self.modules.add(value.__name__)
            return ["module", value.__name__]
        if _is_importable(value):
            self.modules.add(value.__module__)
            return ["import", value.__module__, value.__qualname__]
        if isinstance(value, FunctionType | type):
            return self._describe_definition(value)
        return [self._describe(type(value)), self._describe_state(value)]

    def _describe_state(self, value: Any) -> Any:
        if callable(getattr(value, "get_cache_key", None)):
            return self._describe(value.get_cache_key())
        if is_dataclass(value):
            return {item.name: self._describe(getattr(value, item.name)) for item in fields(value)}
        if isinstance(value, Mapping):
            return [[self._describe(key), self._describe(item)] for key, item in value.items()]
        if isinstance(value, list | tuple):
            return [self._describe(item) for item in value]
        if isinstance(value, set | frozenset):
            return sorted(_hash_json(self._describe(item)) for item in value)
        if isinstance(value, partial):
            return self._describe([value.func, value.args, value.keywords])
        if isinstance(value, MethodType):
            return self._describe([value.__func__, value.__self__])
        if isinstance(value, staticmethod | classmethod):
            return self._describe(value.__func__)
        if isinstance(value, property):
            return self._describe([value.fget, value.fset])
        if isinstance(value, torch.Tensor):  # its pickle contains a memory address
            return [str(value.dtype), joblib.hash(value.detach().cpu().to_dense().tolist())]
        if isinstance(value, torch.nn.Module):
            return self._describe(vars(value))
        if hasattr(value, "__wrapped__"):  # such as a function under `functools.cache`
            return self._describe(value.__wrapped__)
        return joblib.hash(value)

    def _describe_definition(self, value: FunctionType | type) -> Any:
        """Describe a lambda, a closure, or a function or class from a notebook cell."""
        if value in self._definitions:  # recursion
            return ["definition", self._definitions.index(value)]
        self._definitions.append(value)
        self.modules.add(value.__module__)
        if isinstance(value, type):
            if value.__module__ != "__main__" and "<locals>" not in value.__qualname__:
                return value.__qualname__  # a built-in type with no public name
            members = {
                name: member
                for name, member in vars(value).items()
                if not name.startswith(("__", "_abc_")) or _is_written_method(member)
            }
            return self._describe([value.__bases__, members])
        names = sorted(set(_list_names(value.__code__)))
        self.modules.update(name for name in names if _is_library_module(name))
        # A module's globals are covered by its source hash. A notebook has no such source.
        namespace = {} if _get_source_path(value.__module__) else value.__globals__
        variables = {name: namespace[name] for name in names if name in namespace}
        closure = [cell.cell_contents for cell in value.__closure__ or ()]
        state = [value.__defaults__, value.__kwdefaults__, closure, variables]
        return [value.__module__, _describe_code(value.__code__), self._describe(state)]


def compute_source_hashes(modules: Iterable[str]) -> dict[str, str]:
    """Hash `modules` and the `gcnpt_lib` modules that they import, transitively.

    Args:
        modules: Module names. A package of `gcnpt_lib` stands for all of its modules. Outside
            `gcnpt_lib`, a module counts only if it is loaded and not part of the installation.

    Returns:
        The hash of each module's code, by module name.
    """
    pending = {name for module in modules for name in _expand_package(module)}
    hashes: dict[str, str] = {}
    while pending:
        module = pending.pop()
        if module in hashes or not (path := _get_source_path(module)):
            continue
        source_hash, imports = _analyze_source(path.read_bytes())
        _source_versions[path].add(source_hash)
        hashes[module] = "+".join(sorted(_source_versions[path]))
        for origin, name in imports:
            if module not in IGNORED_IMPORTS or not origin.startswith(IGNORED_IMPORTS[module]):
                pending.update(_resolve_import(origin, name))
    return dict(sorted(hashes.items()))


def compute_code_hash(function: Any) -> str:
    """Hash `function` and all library code that it can reach, as the key of a derived cache."""
    hasher = ValueHasher()
    return _hash_json([hasher.compute_hash(function), compute_source_hashes(hasher.modules)])


def hash_file(path: Path) -> str:
    """Return the SHA-256 digest of the file at `path`, in hexadecimal."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _hash_json(description: Any) -> str:
    return hashlib.sha256(json.dumps(description).encode()).hexdigest()[:16]


def _is_library_module(name: str) -> bool:
    return name.partition(".")[0] == PACKAGE


def _is_importable(value: Any) -> bool:
    """Whether `value` is a function or class that its module and name identify."""
    module, name = getattr(value, "__module__", None), getattr(value, "__qualname__", None)
    if not isinstance(module, str) or not isinstance(name, str) or module == "__main__":
        return False
    return getattr(sys.modules.get(module), name, None) is value


def _is_written_method(member: Any) -> bool:
    """Whether `member` is a method other than the annotation function that Python generates."""
    return isinstance(member, FunctionType) and member.__name__ != "__annotate__"


def _get_source_path(module: str) -> Path | None:
    if _is_library_module(module):
        stem = PACKAGE_DIRECTORY.joinpath(*module.split(".")[1:])
        return next(
            (p for p in (stem / "__init__.py", stem.with_suffix(".py")) if p.exists()), None
        )
    file = getattr(sys.modules.get(module), "__file__", None)
    if module == "__main__" or not file or not file.endswith(".py"):
        return None
    installation = (Path(sys.prefix, "lib"), Path(sys.base_prefix, "lib"))
    return None if any(map(Path(file).is_relative_to, installation)) else Path(file)


def _expand_package(module: str) -> list[str]:
    path = _get_source_path(module)
    if not path or not _is_library_module(module) or path.name != "__init__.py":
        return [module]
    files = (file.relative_to(path.parent).with_suffix("") for file in path.parent.rglob("*.py"))
    return [".".join([module, *file.parts]).removesuffix(".__init__") for file in files]


def _resolve_import(module: str, name: str | None) -> list[str]:
    """Return the modules behind `from module import name`, skipping a re-exporting package."""
    path = _get_source_path(module)
    if not name or not path or path.name != "__init__.py":
        return [module]
    _, imports = _analyze_source(path.read_bytes())
    origins = [origin for origin, imported in imports if imported == name and origin != module]
    if _get_source_path(f"{module}.{name}"):
        origins.append(f"{module}.{name}")
    return origins or [module]


@cache
def _analyze_source(source: bytes) -> tuple[str, list[tuple[str, str | None]]]:
    """Return the hash of `source`, and the module and name of each import from the library."""
    tree = ast.parse(source)
    imports: list[tuple[str, str | None]] = []
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            imports += [(alias.name, None) for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            imports += [(node.module or "", alias.name) for alias in node.names]
        elif isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef):
            has_docstring = ast.get_docstring(node) is not None
            node.body = node.body[has_docstring:] or [ast.Pass()]
    # Bytecode depends on line breaks, which `unparse` normalizes.
    code = compile(ast.unparse(tree), "<source>", "exec", dont_inherit=True, optimize=0)
    return _hash_json(_describe_code(code)), [i for i in imports if _is_library_module(i[0])]


def _describe_code(code: CodeType) -> list[Any]:
    instructions = [
        [item.opname, _describe_constant(item.argval) if item.opcode in dis.hasconst else item.arg]
        for item in dis.get_instructions(code)
    ]
    parameters = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
    return [instructions, code.co_names, parameters, code.co_exceptiontable.hex()]


def _describe_constant(value: Any) -> Any:
    if isinstance(value, CodeType):
        return _describe_code(value)
    return sorted(map(repr, value)) if isinstance(value, frozenset) else repr(value)


def _list_names(code: CodeType) -> Iterator[str]:
    """Yield the global names that `code` reads and the modules that it imports."""
    for item in dis.get_instructions(code):
        if item.opname in {"LOAD_GLOBAL", "LOAD_NAME", "IMPORT_NAME"}:
            yield item.argval
        elif isinstance(item.argval, CodeType):
            yield from _list_names(item.argval)
