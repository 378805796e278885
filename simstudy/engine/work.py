"""What a worker is asked to do. These records travel to it, so they hold all that it needs."""

from dataclasses import dataclass, replace
from typing import Any

from simstudy.plugins.plugin import Plugin
from simstudy.store.batches import Integers

TRUSTED = "trusted"


@dataclass(frozen=True)
class DataSpec:
    """The data of a scenario: the section of a built-in design, or else the parameters of `generator`."""

    key: str
    draw_key: str
    parameters: dict[str, Any]
    generator: Plugin | None


@dataclass(frozen=True)
class MethodSpec:
    """One method on one `DataSpec`. `cell` is where its fits are stored."""

    cell: str
    key: str
    plugin: Plugin
    parameters: dict[str, Any]
    group: str


def isolation_group(label: str, plugin: Plugin) -> str:
    """Methods share a process only within a group, and each of a user's has its own."""
    trusted = not plugin.code.sources and plugin.code.module.partition(".")[0] in ("simstudy", "sklearn")
    return TRUSTED if trusted else f"{label} {plugin.code.use} {plugin.fingerprint}"


@dataclass(frozen=True, eq=False)
class Work:
    """Every one of `methods`, which are of one group, on every one of `replications`."""

    data: DataSpec
    methods: tuple[MethodSpec, ...]
    replications: Integers
    timeout: float | None
    was_killed: bool = False

    def __len__(self) -> int:
        return len(self.methods) * len(self.replications)

    @property
    def group(self) -> str:
        return self.methods[0].group if self.methods else TRUSTED

    def split(self, replications: int) -> tuple["Work", "Work"]:
        first, rest = self.replications[:replications], self.replications[replications:]
        return replace(self, replications=first), replace(self, replications=rest)

    def after(self, fits: int) -> list["Work"]:
        """What is left once so many fits are done, a replication at a time."""
        whole, partial = divmod(fits, len(self.methods))
        rest = self.split(whole)[1]
        if partial:
            begun, rest = rest.split(1)
            return [replace(begun, methods=self.methods[partial:]), *filter(len, [rest])]
        return [rest] if len(rest) else []
