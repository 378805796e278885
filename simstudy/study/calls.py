"""Check what a study calls (methods, generators and measures) against their signatures, and key it."""

import json
import math
from itertools import chain
from pathlib import PurePath
from typing import Any

from simstudy.errors import InputError, unknown
from simstudy.estimators.catalog import METHODS, check_method
from simstudy.plugins.describe import Plugins
from simstudy.plugins.objects import OBJECT
from simstudy.plugins.plugin import Plugin, Signature
from simstudy.records.keys import canonical_text, content_key, digest_bytes
from simstudy.study import limits
from simstudy.study.document import Document
from simstudy.study.formulas import refuse_unfilled
from simstudy.study.grid import spaced_values
from simstudy.study.kinds import Kind, all_kinds
from simstudy.study.model import TEST, VALIDATION, Call, DataSection, Method, Tuning
from simstudy.study.problems import Place, Problem, UnknownKey
from simstudy.study.scalars import SWITCHES
from simstudy.study.schema import CrossValidation, Tune, Use, as_use
from simstudy.study.validation import validate

RNG, TRUTH = "rng", "truth"

_FOR_MEASURES = ("data", TEST, VALIDATION, "others")
_DEFAULT_FOLDS = 10


def keyed_call(
    use: str, parameters: dict[str, Any], defaults: dict[str, Any], ordered: list[str] | None = None
) -> Call:
    """`ordered` names the parameters whose order the plug-in can see."""
    stream_key = content_key(identity(use, parameters, defaults))
    if use in METHODS:
        return Call(use, parameters, stream_key, stream_key)
    spelt = {name: json.dumps(value) for name, value in parameters.items()}
    changed = sorted(
        item for item in spelt.items() if item[0] not in defaults or item[1] != json.dumps(defaults[item[0]])
    )
    order = ordered if ordered and ordered != sorted(ordered) else []
    return Call(use, parameters, digest_bytes(repr((use, changed, order)).encode()), stream_key)


def identity(use: str, parameters: dict[str, Any], defaults: dict[str, Any]) -> dict[str, Any]:
    """What decides a random stream: the name, and the parameters that are not at their defaults."""
    changed = {
        name: value
        for name, value in parameters.items()
        if name not in defaults or canonical_text(value) != canonical_text(defaults[name])
    }
    return {"use": match[1] if (match := OBJECT.fullmatch(use)) else use, **changed}


def measure_asks(signature: Signature) -> tuple[bool, list[str]]:
    """Whether a measure takes the truth as its second argument, and what it asks for by name."""
    second = signature.names[1] if signature.positional > 1 else None
    takes_truth = (
        signature.variadic
        if second is None
        else second == TRUTH or (second in signature.required and second not in _FOR_MEASURES)
    )
    rest = signature.after(1 + takes_truth) or Signature()
    return takes_truth, [name for name in rest.names if name in (TRUTH, *_FOR_MEASURES)]


class Calls:
    """`defaults` gathers those of all that is called, and `asks` what each measure asks for, by `use`."""

    def __init__(self, document: Document, plugins: Plugins) -> None:
        self._document, self.plugins = document, plugins
        self.defaults: dict[str, dict[str, Any]] = {}
        self.asks: dict[str, list[str]] = {}

    def method(self, label: str, given: Any, kind: Kind) -> Method:
        place = ("methods", label)
        plugin, typed = self._named(given, place)
        if plugin.is_builtin and not kind.has_builtin_methods:
            raise Problem(
                place, f"{plugin.use} fits a regression, and this study's generator returns other data."
            )
        signature = self._signature(plugin, () if plugin.estimator else kind.arguments, "method", place)
        offered = [RNG, VALIDATION, *[TRUTH] * plugin.is_builtin]
        asks = [
            name
            for name in offered
            if name in signature.names and (name not in typed or name != VALIDATION or plugin.is_builtin)
        ]
        tunes = {name: self._tune(value, (*place, name)) for name, value in typed.items() if _is_tuned(value)}
        candidates = {
            name: [
                self._value(plugin, signature, name, value, (*place, name, "tune", index))
                for index, value in enumerate(values)
            ]
            for name, (values, _) in tunes.items()
        }
        parameters = self._parameters(plugin, signature, typed, asks, place, frozenset(tunes))
        tuning = _tuning(candidates, [tune for _, tune in tunes.values()], place) if tunes else None
        if plugin.is_builtin and VALIDATION not in [*parameters.values(), *chain(*candidates.values())]:
            asks = [name for name in asks if name != VALIDATION]
        if tuning:
            parameters |= {
                name: {"tune": values, "by": [tuning.by, tuning.folds, tuning.loss]}
                for name, values in candidates.items()
            }
        return Method(label, self._keyed(plugin, signature, parameters), tuple(asks), (), tuning)

    def with_data(self, method: Method, data: DataSection, kind: Kind) -> Method:
        """The method as it is called on such data."""
        place, use, asks, reads = ("methods", method.label), method.call.use, method.asks, set[str]()
        if VALIDATION in asks and VALIDATION not in data.parts:
            if use in METHODS or VALIDATION in self.plugins[use].signature.required:
                raise Problem(
                    place, f"{use} needs validation rows. Add some under data, as in validation: 100."
                )
            asks = tuple(name for name in asks if name != VALIDATION)
        if TRUTH in asks and TRUTH not in data.features:
            raise Problem(place, f"{use} must be told the truth, which real data do not have.")
        try:
            reads.update(kind.check_tuning(method.tuning, data) if method.tuning else ())
        except ValueError as error:
            raise Problem(place, str(error)) from None
        return Method(
            method.label, method.call, asks, tuple(sorted(reads | ({VALIDATION} & set(asks)))), method.tuning
        )

    def generator(self, given: Any) -> tuple[Call, dict[str, Any]]:
        """The call, and the keys of the data section that are not its parameters."""
        place = ("data",)
        plugin, typed = self._named(given, place, "generator")
        signature = self._signature(plugin, (RNG,), "generator", place)
        ours = {key for kind in all_kinds().values() for key in kind.beside_generator} - set(signature.names)
        beside = {key: typed.pop(key) for key in list(typed) if key in ours and not signature.open_ended}
        return self._keyed(
            plugin, signature, self._parameters(plugin, signature, typed, [RNG], place)
        ), beside

    def measure(self, use: str, typed: dict[str, Any], place: Place) -> tuple[str, dict[str, Any]]:
        plugin, _ = self._named(use, place, "measure")
        takes_truth, asks = measure_asks(plugin.signature)
        signature = self._signature(plugin, ("fit", TRUTH)[: 1 + takes_truth], "measure", place)
        if missing := [name for name in signature.required if name not in [*asks, *typed]]:
            form = f"{plugin.use} cannot be called as a measure, f(fit, truth)"
            raise Problem(place, f"{form}, without the parameter '{missing[0]}'. Add it.")
        self.asks[plugin.use] = asks
        return plugin.use, self._parameters(plugin, signature, typed, asks, place)

    def _named(self, given: Any, place: Place, role: str = "method") -> tuple[Plugin, dict[str, Any]]:
        """./own.py is spelled own.py."""
        call = validate(Use, as_use(given), place)
        file, _, name = call.use.rpartition(":")
        use = f"{PurePath(file).as_posix()}:{name}" if file.endswith((".py", ".R", ".r")) else call.use
        if role != "method" and not OBJECT.fullmatch(use) and (not file or file.endswith((".R", ".r"))):
            raise Problem(
                (*place, "use"), f"'{use}' is not a {role}: it is written file.py:name or package.module:name"
            )
        try:
            return self.plugins[use], dict(call.model_extra or {})
        except InputError as error:
            raise Problem((*place, "use"), str(error)) from None

    def _signature(self, plugin: Plugin, leading: tuple[str, ...], role: str, place: Place) -> Signature:
        signature = plugin.signature.after(len(leading))
        if signature is None or (plugin.estimator and role != "method"):
            raise Problem(
                (*place, "use"), f"{plugin.use} cannot be called as a {role}: f({', '.join(leading)}, ...)"
            )
        return signature

    def _keyed(self, plugin: Plugin, signature: Signature, parameters: dict[str, Any]) -> Call:
        self.defaults[plugin.use] = {
            name: value
            for name, value in signature.defaults.items()
            if name not in (RNG, VALIDATION) or value is not None
        }
        return keyed_call(
            plugin.use,
            parameters,
            signature.defaults,
            [name for name in parameters if name not in signature.names],
        )

    def _parameters(
        self,
        plugin: Plugin,
        signature: Signature,
        typed: dict[str, Any],
        asks: list[str],
        place: Place,
        tuned: frozenset[str] = frozenset(),
    ) -> dict[str, Any]:
        settable = [name for name in signature.names if name not in asks]
        for name, value in typed.items():
            if name == RNG or name in asks:
                raise Problem(
                    (*place, name), f"{name} cannot be set: each replication is given its own. Remove it."
                )
            if name not in settable and (not signature.open_ended or _is_fragment(name, value)):
                raise UnknownKey((*place, name), unknown(f"parameter of {plugin.use} called", name, settable))
        if missing := [name for name in signature.required if name not in [*typed, *asks]]:
            raise Problem(place, f"{plugin.use} needs the parameter '{missing[0]}'. Add it.")
        return {
            name: self._value(plugin, signature, name, value, (*place, name))
            for name, value in typed.items()
            if name not in tuned
        }

    def _value(self, plugin: Plugin, signature: Signature, name: str, value: Any, place: Place) -> Any:
        if isinstance(value, str) and value.lower() in SWITCHES:
            value = self._switch(plugin, signature.defaults.get(name), name, value, place)
        try:
            self._check_plain(value)
            if plugin.use in METHODS and name in signature.names:
                check_method(plugin.use, {name: value})
        except ValueError as error:
            raise Problem(place, str(error)) from None
        return value

    def _check_plain(self, value: Any) -> None:
        refuse_unfilled(value)
        if isinstance(value, str) and value in self._document.objects:
            raise ValueError(
                "a parameter cannot be a function or an estimator. Give `use` one that holds it."
            )
        for item in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
            self._check_plain(item)

    def _switch(self, plugin: Plugin, default: Any, name: str, word: str, place: Place) -> bool | str:
        """As text, `no` would be true to a function that expects true or false."""
        meaning = SWITCHES[word.lower()]
        if isinstance(default, bool) or (plugin.is_builtin and default == "auto"):
            return meaning
        if default is None and self._document.unquoted.get(place) == word:
            raise Problem(
                place,
                f'{word} is ambiguous here: write {str(meaning).lower()}, or "{word}" in quotes for text.',
            )
        return word

    def _tune(self, given: Any, place: Place) -> tuple[list[Any], Tune]:
        tune = validate(Tune, given, place)
        values = tune.tune if isinstance(tune.tune, list) else spaced_values(tune.tune, (*place, "tune"))
        if values is None:
            raise Problem((*place, "tune"), "list the candidates, or write {logspace: [first, last, count]}.")
        return values, tune


def _is_tuned(value: Any) -> bool:
    return (
        isinstance(value, dict)
        and "tune" in value
        and ("by" in value or (len(value) == 1 and isinstance(value["tune"], list)))
    )


def _tuning(candidates: dict[str, list[Any]], tunes: list[Tune], place: Place) -> Tuning:
    if len({(tune.by, tune.loss) for tune in tunes}) > 1:
        raise Problem(
            place, f"{' and '.join(candidates)} are tuned together, so give them the same by and loss."
        )
    if (count := math.prod(map(len, candidates.values()))) > limits.CANDIDATES:
        raise Problem(
            place, f"there are {count:,} combinations to try, and the limit is {limits.CANDIDATES:,}."
        )
    by, loss, ordered = tunes[0].by, tunes[0].loss, dict(sorted(candidates.items()))
    if isinstance(by, CrossValidation):
        return Tuning(ordered, "cv", by.cv, loss)
    return Tuning(ordered, by, _DEFAULT_FOLDS if by == "cv" else 0, loss)


def _is_fragment(name: str, value: Any) -> bool:
    """What YAML makes of {alpha: 0,5} and of {alpha:1}."""
    return value is None and not name.isidentifier()
