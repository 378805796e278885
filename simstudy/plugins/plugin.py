"""What is known about a method, generator or measure, and all that a worker needs to load it."""

import pickle
import traceback
from dataclasses import dataclass, field
from functools import cached_property, reduce
from importlib import import_module
from typing import Any, Literal

from simstudy.errors import InputError
from simstudy.plugins.dependencies import relative
from simstudy.plugins.modules import Namespace, Source


@dataclass(frozen=True)
class Signature:
    """The first so many `names` may be `positional`, and any number may if `variadic`.

    `defaults` holds those that are plain data. If it is `open_ended`, any other name will do too.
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
    """The object `name` of `module`, or a `pickled` one, or the function `name` of an R file.

    `home` is the study file's folder, and the first of `folders` is searched before all else. `sources` holds
    the user's own code, by module or, for R, by path. `imports` names whatever that code may import. An
    `estimator` is a class or an instance with a method `fit`, and its signature has only its parameters.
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
    libraries: tuple[str, ...] = ()
    """The folders in which R finds packages once it has read the file."""
    changes_libraries: bool = False

    @property
    def is_builtin(self) -> bool:
        return self.language == "builtin"

    @property
    def entry(self) -> str | None:
        """Where its module is entered, unless other modules import it and so may call anything in it."""
        return None if self.module in self.imports else self.name.partition(".")[0]

    @cached_property
    def snapshot(self) -> dict[str, bytes]:
        """The user's own code by its path from the study file."""
        return {relative(source.path, self.home): source.text for source in self.sources.values()}

    def namespace(self) -> Namespace:
        return Namespace(self.folders or (self.home,), dict(self.sources))

    def load(self, namespace: Namespace) -> Any:
        """A Python plug-in, in its active namespace."""
        try:
            if self.pickled:
                return pickle.loads(self.pickled)
            module = import_module(self.module)
        except (Exception, SystemExit) as error:
            own_files = {source.path for source in namespace.sources.values()}
            place = [
                frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename in own_files
            ]
            where = f" ({place[-1].filename}, line {place[-1].lineno})" if place else ""
            raise InputError(f"cannot load {self.use}: {describe_error(error)}{where}") from None
        try:
            return reduce(getattr, self.name.split("."), module)
        except AttributeError:
            own = [
                name for name, each in vars(module).items() if getattr(each, "__module__", 0) == self.module
            ]
            raise self.lacks_name(own) from None

    def lacks_name(self, defined: list[str]) -> InputError:
        hint = f" It defines: {', '.join(defined)}." if defined else ""
        return InputError(f"cannot load {self.use}: there is no '{self.name}' in it.{hint}")


def describe_error(error: BaseException) -> str:
    text = str(error).strip()
    return f"{type(error).__name__}: {text}" if text else type(error).__name__
