"""What is known about a method, generator or measure, and all that a worker needs to load it."""

import pickle
import re
import traceback
from dataclasses import dataclass, field, fields
from functools import cached_property, reduce
from importlib import import_module
from typing import Any, Literal

from simstudy.errors import InputError, unknown
from simstudy.estimators.catalog import methods_behind
from simstudy.plugins.dependencies import relative
from simstudy.plugins.modules import Namespace, Source
from simstudy.records import Dataset, Estimate, Fit, Sample

_RECORDS = {record.__name__: record for record in (Estimate, Fit, Sample, Dataset)}
_WRONG_FIELD = re.compile(rf"({'|'.join(_RECORDS)})\.__init__\(\) got an unexpected keyword \w+ '(\w+)'")


@dataclass(frozen=True)
class Signature:
    """The parameters of a plug-in.

    Attributes:
        names: All that have a name, in order.
        positional: How many of the first may be passed by position.
        required: Those with no default.
        defaults: The defaults that are plain data.
        open_ended: True if it takes any other name too.
        variadic: True if it takes any number of arguments by position.
    """

    names: tuple[str, ...] = ()
    positional: int = 0
    required: tuple[str, ...] = ()
    defaults: dict[str, Any] = field(default_factory=dict)
    open_ended: bool = False
    variadic: bool = False

    def after(self, count: int) -> "Signature | None":
        """What is left once so many arguments are passed by position, or None if they cannot be."""
        if count > self.positional and not self.variadic:
            return None
        names = self.names[min(count, self.positional) :]
        required = tuple(name for name in self.required if name in names)
        defaults = {name: value for name, value in self.defaults.items() if name in names}
        return Signature(names, max(self.positional - count, 0), required, defaults, self.open_ended)


@dataclass(frozen=True, eq=False)
class Plugin:
    """A method, generator or measure, as it travels to the workers.

    Attributes:
        use: What the study calls it.
        language: What it is written in, or "builtin" for simstudy's own.
        home: The study file's folder.
        module: The Python module, or the path of the R file, that has it.
        name: Its name there.
        folders: Where its imports are looked for: the first before all else, and the rest after.
        sources: The user's own code, by module or, for R, by path.
        imports: The names of whatever that code may import.
        pickled: The object itself, if it was given as one.
        signature: Its parameters. Those of an estimator do not include the data.
        estimator: True for a class or an instance with a method `fit`.
        is_statsmodels: True for a statsmodels class or formula function, which simstudy builds and fits.
        libraries: The folders in which R finds packages once it has read the file.
        changes_libraries: True if its code patches a library or changes its settings.
    """

    use: str
    language: Literal["builtin", "python", "r"]
    home: str
    module: str = ""
    name: str = ""
    folders: tuple[str, ...] = ()
    sources: dict[str, Source] = field(default_factory=dict)
    imports: tuple[str, ...] = ()
    pickled: bytes = b""
    signature: Signature = field(default_factory=Signature)
    estimator: bool = False
    is_statsmodels: bool = False
    libraries: tuple[str, ...] = ()
    changes_libraries: bool = False

    @property
    def builtin_methods(self) -> set[str]:
        """Those that it is, or whose classes it imports."""
        return methods_behind([self.use, f"{self.module}.{self.name}", *self.imports])

    @property
    def is_builtin(self) -> bool:
        return self.language == "builtin"

    @property
    def entry(self) -> str | None:
        """The one name in its module that is used. None if other modules import it, and so may use any."""
        return None if self.module in self.imports else self.name.partition(".")[0]

    @cached_property
    def snapshot(self) -> dict[str, bytes]:
        """The user's own code by its path from the study file."""
        return {relative(source.path, self.home): source.text for source in self.sources.values()}

    def namespace(self) -> Namespace:
        """A new place for its modules, which shares nothing with any other."""
        return Namespace(self.folders or (self.home,), dict(self.sources))

    def load(self, namespace: Namespace) -> Any:
        """A Python plug-in, in its active namespace."""
        try:
            if self.pickled:
                return pickle.loads(self.pickled)
            module = import_module(self.module)
        except (Exception, SystemExit) as error:
            own_files = {source.path for source in namespace.sources.values()}
            where = ""
            for frame in traceback.extract_tb(error.__traceback__):
                if frame.filename in own_files:
                    where = f" ({frame.filename}, line {frame.lineno})"
            raise InputError(f"cannot load {self.use}: {describe_error(error)}{where}") from None
        try:
            return reduce(getattr, self.name.split("."), module)
        except AttributeError:
            if hasattr(module, "__path__"):  # a package, whose own few names would be no help
                advice = "Check the spelling, and give its whole module, as in sklearn.linear_model:Lasso."
                raise InputError(f"{self.lacks_name([])} {advice}") from None
            homes = {name: getattr(value, "__module__", None) for name, value in vars(module).items()}
            raise self.lacks_name([name for name, home in homes.items() if home == self.module]) from None

    def lacks_name(self, defined: list[str]) -> InputError:
        """The error for a file that has only these `defined` names."""
        public = [name for name in defined if not name.startswith("_")]
        hint = f" It defines: {', '.join(public)}." if public else ""
        return InputError(f"cannot load {self.use}: there is no '{self.name}' in it.{hint}")


def describe_error(error: BaseException) -> str:
    """Its type and its message, as the last line of a traceback has them."""
    text = str(error).strip()
    if wrong := _WRONG_FIELD.match(text):
        record, name = wrong.groups()
        known = [each.name for each in fields(_RECORDS[record])]
        text = unknown(f"field of {record} called", name, known)
    return f"{type(error).__name__}: {text}" if text else type(error).__name__
