"""Digests of all the code and data that can be reached from an object, equal in any process.

The user's own code is followed into whatever it reads, and each function, variable and attribute on the way is a named
part. A library's code is known by its name. A library's object is known by what pickling would keep of it or, if it
cannot be pickled, as a client or an open file cannot, by its type.
"""

import copyreg
import os
import random
import re
import site
import sys
import sysconfig
from argparse import Namespace
from collections import OrderedDict
from collections.abc import Collection, Iterator, Mapping, MutableMapping, MutableSequence, MutableSet
from contextlib import suppress
from dataclasses import dataclass, is_dataclass
from functools import cached_property, partial, partialmethod
from hashlib import sha256
from importlib.util import find_spec, resolve_name
from inspect import getattr_static
from itertools import count
from pathlib import Path
from types import (
    BuiltinFunctionType,
    CodeType,
    FunctionType,
    MappingProxyType,
    MemberDescriptorType,
    MethodType,
    ModuleType,
    SimpleNamespace,
    WrapperDescriptorType,
)
from typing import Any

import numpy as np
import pandas as pd
from pydantic import BaseModel

from hbelief._util.errors import raise_if_out_of_memory
from hbelief.experiments.agents.bytecode import globals_read, instructions_of, modules_imported, names_used
from hbelief.experiments.agents.contract import Agent, Simulation

_SECRET = re.compile(r"(api_?key|secret|secret_key|password|(access|api|auth|bearer|hf)_?token)$", re.IGNORECASE)
_ATOMS = {type(None), type(...), bool, int, float, complex, str, bytes, range}
_LIBRARIES = (sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages())
# These belong to the process, and differ in each.
_AMBIENT = (os.environ, random.random.__self__, np.random.random.__self__)  # type: ignore[attr-defined]
# NumPy draws 128 bits for a generator that is given no seed.
_LARGEST_SEED = 2**96


def is_secret(name: str, value: object) -> bool:
    """A key may be replaced without changing any answer, and even the digest of a password could give it away."""
    return isinstance(value, str) and bool(_SECRET.search(name))


def _hash(*items: object) -> str:
    return sha256(repr(items).encode(errors="backslashreplace")).hexdigest()[:16]


def _unique(name: str, taken: Collection[str]) -> str:
    numbered = (name if number == 1 else f"{name} ({number})" for number in count(1))
    return next(label for label in numbered if label not in taken)


def _without_bookkeeping(names: Mapping[str, object]) -> dict[str, object]:
    """Python files a module, a line number and the like under special names. Special methods stay."""
    return {
        name: value
        for name, value in names.items()
        if not re.fullmatch("__.*__", name) or callable(value) or type(value) is classmethod
    }


@dataclass(frozen=True)
class Part:
    digest: str
    places: tuple[tuple[object, str], ...] = ()
    """Where it is kept in this process, as an object and a name within that."""


class Inventory:
    def __init__(self, home: str = "") -> None:
        """`home` is a package that counts as the user's own even if it is installed."""
        self.parts: dict[str, Part] = {}
        self._home, self._in_library = home, False
        self._listed: dict[tuple[int, str], object] = {}
        self._open: list[int] = []
        self._data: dict[int, tuple[object, str]] = {}
        self._labels: dict[int, tuple[object, str]] = {}
        self._taken: set[str] = set()

    def add(self, name: str, value: object, holder: object = None, slot: str = "") -> None:
        """Make a part of `value`, which `holder` keeps under the name `slot`."""
        if holder is not None and (id(holder), slot) in self._listed:
            return
        self._listed[id(holder), slot] = holder
        outside = self._in_library, self._open
        self._in_library, self._open = False, []
        try:
            digest = self.digest(None if is_secret(slot, value) else value)
        except RecursionError:
            digest = type(value).__qualname__
        finally:
            self._in_library, self._open = outside
        places = [] if holder is None else [(holder, slot)]
        places += [(value, "")] * issubclass(type(value), MutableSequence | MutableMapping | MutableSet | np.ndarray)
        self.parts[_unique(name, self.parts)] = Part(_hash(digest), tuple(places))

    def digest(self, value: Any) -> str:
        """Not for storing: a number or a text stands for itself."""
        if type(value) in _ATOMS:
            return repr(value)
        if id(value) in self._open:
            return f"cycle of {len(self._open) - self._open.index(id(value))}"
        if id(value) not in self._data:
            self._open.append(id(value))
            try:
                self._data[id(value)] = value, _hash(self._content(value))
            finally:
                self._open.pop()
        return self._data[id(value)][1]

    def _all(self, *values: object) -> list[str]:
        return [self.digest(value) for value in values]

    def _content(self, value: Any) -> object:
        kind = type(value)
        if kind in (list, tuple):
            return kind.__name__, self._all(*value)
        if kind in (dict, MappingProxyType):
            # A dict that was filled from a set has the order of this process's hashes.
            keys = self._in_order(key for key, item in list(value.items()) if not is_secret(str(key), item))
            return "dict", [self._all(key, value[key]) for key in keys]
        if kind in (set, frozenset):
            return "set", self._all(*self._in_order(iter(value)))
        if kind is CodeType:
            return self.digest(instructions_of(value))
        if kind is FunctionType:
            return self._function(value)
        if kind is MethodType:
            label, new = self._label(value, f"the method {getattr(value, '__name__', '')}")
            if new:
                self.add(f"the function of {label}", value.__func__)
                self.add(f"the object of {label}", value.__self__)
            return label
        if kind is BuiltinFunctionType:
            return value.__qualname__, self.digest(value.__self__)
        if issubclass(kind, type):
            return self._class(value)
        if issubclass(kind, ModuleType):
            return self._module(value, None)
        if kind in (partial, partialmethod):
            return self._partial(value)
        if kind is property:
            return self._all(value.fget, value.fset)
        if kind is cached_property:
            return self.digest(value.func)
        if kind in (staticmethod, classmethod):
            return self.digest(value.__func__)
        return self._instance(value)

    def _in_order(self, values: Iterator[object]) -> list[object]:
        def content(value: object) -> str:
            if type(value) in _ATOMS:
                return repr(value)
            apart = Inventory(self._home)
            apart._open = list(self._open)
            return _hash(apart.digest(value), [part.digest for part in apart.parts.values()])

        return sorted(values, key=content)

    def _is_own(self, module: str | None, file: str | None) -> bool:
        package = (module or "").partition(".")[0]
        if package in sys.stdlib_module_names:
            return file is not None and not file.startswith(_LIBRARIES)
        return package != "hbelief" and (package == self._home or file is None or not file.startswith(_LIBRARIES))

    def _is_own_class(self, kind: type) -> bool:
        module, members = str(kind.__module__), vars(kind).values()
        if any(type(member) is WrapperDescriptorType and member.__objclass__ is kind for member in members):
            return False  # It is written in C, and its module may have no file to tell by.
        if module == "builtins":
            # That is also where `exec` files a class.
            return any(type(member) is FunctionType for member in members)
        files = (getattr(sys.modules.get(name), "__file__", None) for name in (module, module.partition(".")[0]))
        return self._is_own(module, next(filter(None, files), None))

    def _label(self, value: object, name: str) -> tuple[str, bool]:
        """A name that tells it from others of its kind, and whether it is met for the first time."""
        if new := id(value) not in self._labels:
            self._taken.add(label := _unique(name.rpartition("<locals>.")[2], self._taken))
            self._labels[id(value)] = value, label
        return self._labels[id(value)][1], new

    def _function(self, function: FunctionType) -> object:
        code, names = function.__code__, function.__globals__
        cells = dict(zip(code.co_freevars, function.__closure__ or (), strict=True))
        held = {}
        for name, cell in cells.items():
            with suppress(ValueError):
                held[name] = cell.cell_contents
        if not self._is_own(names.get("__name__"), names.get("__file__")):
            # A library's decorator holds the user's function.
            return code.co_qualname, [self._guarded(value) for value in held.values()]
        label, new = self._label(function, code.co_qualname)
        if new:
            self.add(f"the code of {label}", (code, function.__doc__ if "__doc__" in names_used(code) else None))
            positional = reversed(code.co_varnames[: code.co_argcount])
            defaults = dict(zip(positional, reversed(function.__defaults__ or ()), strict=False))
            for name, value in (defaults | (function.__kwdefaults__ or {})).items():
                self.add(f"the default {name} of {label}", value, function, f"default {name}")
            self._attributes(function, label, _without_bookkeeping(vars(function)))
            for name, value in held.items():
                self._variable(f"the variable {name} of {label}", value, cells[name], name, code)
            for name in globals_read(code):
                if name in names and not name.startswith("__"):
                    self._variable(f"the global {name}", names[name], names, name, code)
            for module in modules_imported(code):
                self._file_of(module, names.get("__package__"))
        return label

    def _variable(self, name: str, value: object, holder: object, slot: str, code: CodeType) -> None:
        if isinstance(value, ModuleType):
            self._module(value, names_used(code))
            value = f"the module {value.__name__}"
        self.add(name, value, holder, slot)

    def _module(self, module: ModuleType, used: Collection[str] | None) -> str:
        names = vars(module)
        file = names.get("__file__") or next(iter(names.get("__path__", ())), None)
        if self._is_own(module.__name__, file):
            for name in sorted(names.keys() if used is None else names.keys() & set(used)):
                if isinstance(names[name], ModuleType):
                    if used is not None:
                        self._module(names[name], set(used) - {name})
                elif not name.startswith("__"):
                    self.add(f"the global {name}", names[name], names, name)
        return module.__name__

    def _file_of(self, module: str, package: str | None) -> None:
        """A module that is imported only once the function is called has no code to look at yet, but it has a file."""
        with suppress(ImportError, ValueError, OSError):
            module = resolve_name(module, package)
            if top := find_spec(module.partition(".")[0]):
                folders = list(top.submodule_search_locations or ())
                if self._is_own(top.name, top.origin if top.has_location else next(iter(folders), None)):
                    inner = [Path(folder, *module.split(".")[1:]) for folder in folders]
                    files = [file for path in inner for file in (path.with_suffix(".py"), path / "__init__.py")]
                    for file in filter(Path.is_file, files or [Path(top.origin or "")]):
                        self.parts[f"the file of {module}"] = Part(_hash(file.read_bytes()))

    def _partial(self, bound: Any) -> object:
        label, new = self._label(bound, "the partial function")
        if new:
            self.add(f"what {label} calls", bound.func)
            for number, value in enumerate(bound.args, 1):
                self.add(f"argument {number} of {label}", value, bound, str(number))
            for name, value in sorted(bound.keywords.items()):
                self.add(f"the argument {name} of {label}", value, bound, name)
        return label

    def _class(self, kind: type) -> object:
        if not self._is_own_class(kind):
            return kind.__qualname__
        label, new = self._label(kind, kind.__qualname__)
        if new:
            self.add(f"the bases of {label}", kind.__bases__)
            self._attributes(kind, label, _without_bookkeeping(vars(kind)))
        return label

    def _attributes(self, holder: object, label: str, attributes: Mapping[str, object]) -> None:
        for name in sorted(attributes):
            self.add(f"{label}.{name}", attributes[name], holder, name)

    def _instance(self, value: Any) -> object:
        kind = type(value)
        if any(value is ambient for ambient in _AMBIENT):
            return kind.__qualname__
        if self._is_own_class(kind) or is_dataclass(kind) or issubclass(kind, BaseModel | SimpleNamespace | Namespace):
            return self._own_instance(value)
        if issubclass(kind, Agent | Simulation):
            return self.digest(value.settings)
        if (wrapped := getattr_static(value, "__wrapped__", None)) is not None:
            return kind.__qualname__, self.digest(wrapped)
        return self._library_instance(value) if self._in_library else self._guarded(value, self._library_instance)

    def _own_instance(self, value: Any) -> object:
        kind = type(value)
        attributes = dict(getattr(value, "__dict__", {}))
        for base in kind.__mro__:
            for name, member in vars(base).items():
                if type(member) is MemberDescriptorType and name != "__dict__":
                    with suppress(AttributeError):
                        attributes[name] = member.__get__(value)
        # A subclass of a built-in type, such as a named tuple, keeps its content elsewhere.
        built_in = [base(value) for base in (dict, list, tuple, set, float, int) if issubclass(kind, base)]
        content = self._all(kind, *built_in, *([str.__str__(value)] if issubclass(kind, str) else []))
        if len(self._open) > 1 and id(value) not in self._labels:
            # The members of a collection are no parts of their own: there may be millions.
            return content, self.digest(attributes)
        label, new = self._label(value, f"{kind.__name__}()")
        if new:
            self._attributes(value, label, attributes)
        return content, label

    def _guarded(self, value: Any, describe: Any = None) -> object:
        outside, self._in_library = self._in_library, True
        try:
            return (describe or self.digest)(value)
        except Exception as error:
            raise_if_out_of_memory(error)
            return type(value).__qualname__
        finally:
            self._in_library = outside

    def _library_instance(self, value: Any) -> object:
        """Raises if it cannot be pickled."""
        if (torch := sys.modules.get("torch")) and isinstance(value, torch.Tensor):
            raw = value.detach().cpu().contiguous().flatten().view(torch.uint8).numpy()
            return str(value.dtype), tuple(value.shape), sha256(raw).hexdigest()
        if type(value) is np.ndarray and not value.dtype.hasobject:
            return str(value.dtype), value.shape, sha256(value.ravel().view(np.uint8).data).hexdigest()
        if isinstance(value, pd.DataFrame | pd.Series):
            table = pd.DataFrame(value)
            return self.digest(table.index.to_numpy()), [
                self._all(name, cells.to_numpy()) for name, cells in table.items()
            ]
        if isinstance(value, np.random.Generator):
            seed = getattr(value.bit_generator.seed_seq, "entropy", None)
            if isinstance(seed, int) and seed > _LARGEST_SEED:
                return "an unseeded generator"
        reducer = copyreg.dispatch_table.get(type(value))
        reduced = reducer(value) if reducer else value.__reduce_ex__(4)
        if isinstance(reduced, str):
            return reduced
        maker, arguments, state, items, pairs = (*reduced, None, None, None)[:5]
        mapping = list(pairs or ()) if isinstance(value, OrderedDict) else dict(pairs or ())
        return self._all(maker, arguments, state, list(items or ()), mapping)
