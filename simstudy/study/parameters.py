"""Check the parameters that a study gives a plug-in, and the candidates of those that it tunes."""

import math
from dataclasses import dataclass
from typing import Any

from simstudy.errors import unknown
from simstudy.estimators.catalog import METHODS, check_method
from simstudy.plugins.plugin import Plugin, Signature
from simstudy.study import limits
from simstudy.study.document import Document
from simstudy.study.formulas import refuse_unfilled
from simstudy.study.grid import spaced_values
from simstudy.study.model import Tuning
from simstudy.study.problems import Place, Problem, UnknownKey
from simstudy.study.scalars import SWITCHES
from simstudy.study.schema import CrossValidation, Tune
from simstudy.study.validation import SEVERAL_VALUES, validate

RNG = "rng"

_DEFAULT_FOLDS = 10


@dataclass(frozen=True)
class ParameterReader:
    """Reads the keys that are typed beside a `use`.

    Attributes:
        document: The study file.
        plugin: What is called.
        signature: Its signature, after the arguments that are passed by position.
    """

    document: Document
    plugin: Plugin
    signature: Signature

    def parameters(
        self, typed: dict[str, Any], asks: list[str], place: Place, tuned: frozenset[str] = frozenset()
    ) -> dict[str, Any]:
        """The values of those that are not `tuned`. Each replication fills the ones that it `asks` for."""
        settable = [name for name in self.signature.names if name not in asks]
        for name, value in typed.items():
            if name == RNG or name in asks:
                raise Problem(
                    (*place, name), f"{name} cannot be set: each replication is given its own. Remove it."
                )
            if name not in settable and (not self.signature.open_ended or _is_fragment(name, value)):
                raise UnknownKey((*place, name), _cannot_set(self.plugin, name, settable))
        for name in self.signature.required:
            if name not in [*typed, *asks]:
                advice = _for_simdesign(self.plugin) or "Add it."
                raise Problem(place, f"{self.plugin.use} needs the parameter '{name}'. {advice}")
        return {
            name: self._value(name, value, (*place, name))
            for name, value in typed.items()
            if name not in tuned
        }

    def tuning(self, typed: dict[str, Any], place: Place) -> Tuning | None:
        """How the parameters that have `tune` are chosen, if there are any."""
        tunes = {
            name: validate(Tune, value, (*place, name)) for name, value in typed.items() if _is_tuned(value)
        }
        candidates = {}
        for name, tune in tunes.items():
            at = (*place, name, "tune")
            values = tune.tune if isinstance(tune.tune, list) else spaced_values(tune.tune, at)
            if values is None:
                raise Problem(at, "list the candidates, or write {logspace: [first, last, count]}.")
            candidates[name] = [self._value(name, value, (*at, index)) for index, value in enumerate(values)]
        return _tuning(candidates, list(tunes.values()), place) if tunes else None

    def _value(self, name: str, value: Any, place: Place) -> Any:
        use = self.plugin.use
        if isinstance(value, str) and value.lower() in SWITCHES:
            value = self._switch(name, value, place)
        try:
            self._check_plain(value)
            if use in METHODS and name in self.signature.names:
                check_method(use, {name: value})
        except ValueError as error:
            advice = f". {SEVERAL_VALUES}" if use in METHODS and isinstance(value, list) else ""
            raise Problem(place, f"{error}{advice}") from None
        return value

    def _check_plain(self, value: Any) -> None:
        refuse_unfilled(value)
        if isinstance(value, str) and value in self.document.objects:
            raise ValueError(
                "a parameter cannot be a function or an estimator. Give `use` one that holds it."
            )
        if isinstance(value, dict):
            value = list(value.values())
        if isinstance(value, list):
            for item in value:
                self._check_plain(item)

    def _switch(self, name: str, word: str, place: Place) -> bool | str:
        """Read yes, no, on and off as true and false where those are expected. The text "no" is true."""
        meaning = SWITCHES[word.lower()]
        default = self.signature.defaults.get(name)
        if isinstance(default, bool) or (self.plugin.is_builtin and default == "auto"):
            return meaning
        if default is None and self.document.unquoted.get(place) == word:
            raise Problem(
                place,
                f'{word} is ambiguous here: write {str(meaning).lower()}, or "{word}" in quotes for text.',
            )
        return word


def _cannot_set(plugin: Plugin, name: str, settable: list[str]) -> str:
    if name in plugin.signature.names and not plugin.is_builtin:
        return (
            f"{plugin.use} has '{name}' in a place that simstudy fills. A generator takes rng first, "
            f"and a method takes the data first. Put '{name}' after those."
        )
    if advice := _for_simdesign(plugin):
        return f"{plugin.use} has no parameter '{name}'. {advice}"
    return unknown(f"parameter of {plugin.use} called", name, settable)


def _for_simdesign(plugin: Plugin) -> str:
    """Advice for a function that was written for SimDesign, or nothing."""
    if plugin.language != "r" or "condition" not in plugin.signature.names[:1]:
        return ""
    return (
        "There is no `condition` here, as there is in SimDesign. Write a generator as function(n, ...), with "
        "an argument for each of its keys in the study file, and a method as function(data)."
    )


def _is_tuned(value: Any) -> bool:
    """A lone list under `tune` counts too, so that the user is told that `by` is missing."""
    if not isinstance(value, dict) or "tune" not in value:
        return False
    return "by" in value or (len(value) == 1 and isinstance(value["tune"], list))


def _tuning(candidates: dict[str, list[Any]], tunes: list[Tune], place: Place) -> Tuning:
    if len({(tune.by, tune.loss) for tune in tunes}) > 1:
        raise Problem(
            place, f"{' and '.join(candidates)} are tuned together, so give them the same by and loss."
        )
    count = math.prod(map(len, candidates.values()))
    if count > limits.CANDIDATES:
        raise Problem(
            place, f"there are {count:,} combinations to try, and the limit is {limits.CANDIDATES:,}."
        )
    tune = tunes[0]
    ordered = dict(sorted(candidates.items()))
    if isinstance(tune.by, CrossValidation):
        return Tuning(ordered, "cv", tune.by.cv, tune.loss)
    folds = _DEFAULT_FOLDS if tune.by == "cv" else 0
    return Tuning(ordered, tune.by, folds, tune.loss)


def _is_fragment(name: str, value: Any) -> bool:
    """Whether this key and value are what YAML makes of a typo such as {alpha: 0,5} or {alpha:1}."""
    return value is None and not name.isidentifier()
