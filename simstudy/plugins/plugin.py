"""What is known about a method, generator or measure, and all that a worker needs to load it."""

import traceback
from dataclasses import dataclass, field
from functools import cached_property, reduce
from importlib import import_module
from typing import Any, Literal

from simstudy.data.keys import content_key
from simstudy.errors import InputError
from simstudy.estimators.catalog import METHODS
from simstudy.plugins.fingerprints import ESTIMATORS
from simstudy.plugins.modules import Namespace, Source

Role = Literal["method", "generator", "measure"]


@dataclass(frozen=True)
class Code:
    """The object `name` of `module`, with the first of `folders` searched before all else.

    `sources` holds the user's own modules, and `imports` names whatever they may import.
    """

    use: str
    module: str
    name: str
    folders: tuple[str, ...]
    sources: dict[str, Source] = field(default_factory=dict)
    imports: tuple[str, ...] = ()

    def namespace(self) -> Namespace:
        return Namespace(self.folders, dict(self.sources))

    def load(self, namespace: Namespace) -> Any:
        try:
            with namespace:
                module = import_module(self.module)
        except (Exception, SystemExit) as error:
            place = [
                frame for frame in traceback.extract_tb(error.__traceback__) if _is_users(frame, namespace)
            ]
            where = f" ({place[-1].filename}, line {place[-1].lineno})" if place else ""
            raise InputError(f"cannot load {self.use}: {describe_error(error)}{where}") from None
        try:
            return reduce(getattr, self.name.split("."), module)
        except AttributeError:
            own = [
                name for name, each in vars(module).items() if getattr(each, "__module__", 0) == self.module
            ]
            hint = f" It defines: {', '.join(own)}." if own else ""
            raise InputError(f"cannot load {self.use}: there is no '{self.name}' in it.{hint}") from None


def _is_users(frame: traceback.FrameSummary, namespace: Namespace) -> bool:
    return any(source.path == frame.filename for source in namespace.sources.values())


def describe_error(error: BaseException) -> str:
    text = str(error).strip()
    return f"{type(error).__name__}: {text}" if text else type(error).__name__


@dataclass(frozen=True)
class Plugin:
    """`parameters` are the names that a study may set, and any other will do too if `open_ended`.

    `defaults` holds the defaults that are plain data. `digests` covers the code, file by file.
    """

    code: Code
    parameters: tuple[str, ...]
    required: tuple[str, ...]
    defaults: dict[str, Any]
    open_ended: bool
    takes_rng: bool
    digests: dict[str, str]

    @cached_property
    def fingerprint(self) -> str:
        return content_key(self.digests)

    @property
    def is_builtin(self) -> bool:
        return self.code.use in METHODS

    @property
    def uses_kernels(self) -> bool:
        return any(name.startswith(ESTIMATORS.replace(".", "/")) for name in self.digests)
