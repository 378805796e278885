"""Check what a study calls (methods, generators and measures) against their signatures, and key it."""

import json
from dataclasses import replace
from itertools import chain, product
from pathlib import PurePath
from typing import Any

from pydantic import RootModel

from simstudy.errors import InputError
from simstudy.estimators.catalog import METHODS
from simstudy.plugins.describe import Plugins
from simstudy.plugins.fitted import statsmodels_fault
from simstudy.plugins.objects import OBJECT
from simstudy.plugins.plugin import Plugin, Signature
from simstudy.records.keys import canonical_text, content_key, digest_bytes
from simstudy.study.document import Document
from simstudy.study.kinds import Kind, all_kinds
from simstudy.study.model import TEST, TRUTH, VALIDATION, Call, DataSection, Method
from simstudy.study.parameters import RNG, ParameterReader
from simstudy.study.problems import Place, Problem, check_label
from simstudy.study.schema import Use, as_use
from simstudy.study.validation import Names, validate

GIVES = "gives"
TERMS = "terms"

_FOR_MEASURES = ("data", TEST, VALIDATION, "others")


def keyed_call(
    use: str, parameters: dict[str, Any], defaults: dict[str, Any], ordered: list[str] | None = None
) -> Call:
    """A call with its two keys.

    Args:
        use: What is called.
        parameters: What it is given.
        defaults: Its default parameters. Giving one of these changes neither key.
        ordered: The parameters whose order it can see, since it takes them as **keywords.
    """
    stream_key = content_key(identity(use, parameters, defaults))
    if use in METHODS:
        return Call(use, parameters, stream_key, stream_key)
    changed = []
    for name, value in sorted(parameters.items()):
        spelt = json.dumps(value)
        if name not in defaults or spelt != json.dumps(defaults[name]):
            changed.append((name, spelt))
    order = ordered if ordered and ordered != sorted(ordered) else []
    return Call(use, parameters, digest_bytes(repr((use, changed, order)).encode()), stream_key)


def identity(use: str, parameters: dict[str, Any], defaults: dict[str, Any]) -> dict[str, Any]:
    """What decides a random stream: the name, and the parameters that are not at their defaults."""
    given_as_object = OBJECT.fullmatch(use)
    deciding = {"use": given_as_object[1] if given_as_object else use}
    for name, value in parameters.items():
        if name not in defaults or canonical_text(value) != canonical_text(defaults[name]):
            deciding[name] = value
    return deciding


def measure_asks(signature: Signature) -> tuple[bool, list[str]]:
    """Whether a measure takes the truth as its second argument, and what it asks for by name."""
    takes_truth = signature.variadic
    if signature.positional > 1:
        second = signature.names[1]
        takes_truth = second == TRUTH or (second in signature.required and second not in _FOR_MEASURES)
    rest = signature.after(1 + takes_truth) or Signature()
    return takes_truth, [name for name in rest.names if name in (TRUTH, *_FOR_MEASURES)]


class Calls:
    """Checks all that one study calls.

    Attributes:
        plugins: The study's plug-ins.
        defaults: The default parameters of each method and generator, by `use`.
        asks: What each of the user's measures asks for, by `use`.
    """

    def __init__(self, document: Document, plugins: Plugins) -> None:
        self._document = document
        self.plugins = plugins
        self.defaults: dict[str, dict[str, Any]] = {}
        self.asks: dict[str, list[str]] = {}

    def methods(self, label: str, given: Any, kind: Kind) -> list[Method]:
        """The method of one entry, or one for each label that it `gives`."""
        place = ("methods", label)
        plugin, typed = self._named(given, place)
        if plugin.is_builtin and not kind.has_builtin_methods:
            raise Problem(
                place, f"{plugin.use} fits a regression, and this study's generator gives other data."
            )
        signature = self._signature(plugin, () if plugin.estimator else kind.arguments, "method", place)
        if kind.takes_x_and_y and [name.lower() for name in plugin.signature.names[:2]] == ["y", "x"]:
            raise Problem(place, f"{plugin.use} takes y first, but it is called as f(X, y). Swap the two.")
        if GIVES not in typed or GIVES in signature.names:
            method = self._method(label, plugin, signature, typed, place)
            if plugin.is_statsmodels:
                self._check_statsmodels(plugin, method, kind, place)
            return [method]
        labels = _given_labels(plugin, typed.pop(GIVES), (*place, GIVES))
        method = self._method(label, plugin, signature, typed, place)
        return [replace(method, label=each, gives=each) for each in labels]

    def _method(
        self, label: str, plugin: Plugin, signature: Signature, typed: dict[str, Any], place: Place
    ) -> Method:
        terms = _take_terms(plugin, signature, typed, (*place, TERMS))
        asks = _asked_of_replication(plugin, signature, typed)
        reader = ParameterReader(self._document, plugin, signature)
        tuning = reader.tuning(typed, place)
        candidates = tuning.candidates if tuning else {}
        parameters = reader.parameters(typed, asks, place, frozenset(candidates))
        # A built-in method needs the validation rows only where a parameter says so, as in lam: validation.
        if plugin.is_builtin and VALIDATION not in [*parameters.values(), *chain(*candidates.values())]:
            asks = [name for name in asks if name != VALIDATION]
        for name in typed:
            if tuning and name in candidates:
                parameters[name] = {"tune": candidates[name], "by": [tuning.by, tuning.folds, tuning.loss]}
        call = self._keyed(plugin, signature, parameters)
        if terms:  # they decide what is stored of a fit, and not the fit or its random numbers
            call = replace(call, key=digest_bytes(repr((call.key, sorted(terms.items()))).encode()))
        return Method(label, call, tuple(asks), tuning=tuning, terms=terms)

    def _check_statsmodels(self, plugin: Plugin, method: Method, kind: Kind, place: Place) -> None:
        candidates = method.tuning.candidates if method.tuning else {}
        choices = [
            method.call.parameters | dict(zip(candidates, values, strict=True))
            for values in product(*candidates.values())
        ]
        fault = self.plugins.apart(plugin.use, statsmodels_fault, plugin, choices, kind.takes_x_and_y)
        if fault:
            raise Problem(place, fault)

    def with_data(self, method: Method, data: DataSection, kind: Kind, place: Place) -> Method:
        """The method as it is called on such data."""
        use = method.call.use
        asks = method.asks
        if VALIDATION in asks and VALIDATION not in data.parts:
            if use in METHODS or VALIDATION in self.plugins[use].signature.required:
                raise Problem(
                    place, f"{use} needs validation rows. Add some under data, as in validation: 100."
                )
            asks = tuple(name for name in asks if name != VALIDATION)
        if data.names and self.plugins[use].is_statsmodels:
            asks = (*asks, "names")
        if TRUTH in asks and TRUTH not in data.features:
            raise Problem(place, f"{use} must be told the truth, which these data do not have.")
        try:
            reads = set(kind.check_method(method, data))
        except ValueError as error:
            raise Problem(place, str(error)) from None
        if VALIDATION in asks:
            reads.add(VALIDATION)
        return replace(method, asks=asks, reads=tuple(sorted(reads)))

    def generator(self, given: Any) -> tuple[Call, dict[str, Any]]:
        """The call, and the keys of the data section that are not its parameters."""
        place = ("data",)
        plugin, typed = self._named(given, place, "generator")
        is_in_r = plugin.language == "r"
        if is_in_r and RNG in plugin.signature.required:
            advice = f"A generator in R uses R's own random numbers. Remove its parameter {RNG}."
            raise Problem((*place, "use"), f"{plugin.use} cannot be given {RNG}. {advice}")
        signature = self._signature(plugin, () if is_in_r else (RNG,), "generator", place)
        ours = {key for kind in all_kinds().values() for key in kind.beside_generator}
        if signature.open_ended:  # it could take any key, but a mapping of true values is hardly meant for it
            ours = {TRUTH} if isinstance(typed.get(TRUTH), dict) else set()
        beside = {key: typed.pop(key) for key in list(typed) if key in ours and key not in signature.names}
        parameters = ParameterReader(self._document, plugin, signature).parameters(typed, [RNG], place)
        return self._keyed(plugin, signature, parameters), beside

    def measure(self, use: str, place: Place) -> str:
        """Note what a user's measure asks for, and return its `use` as stores spell it."""
        plugin, _ = self._named(use, place, "measure")
        _, self.asks[plugin.use] = measure_asks(plugin.signature)
        return plugin.use

    def measure_parameters(self, use: str, typed: dict[str, Any], place: Place) -> dict[str, Any]:
        """The parameters that an entry gives a user's measure, checked against its signature."""
        plugin = self.plugins[use]
        takes_truth, asks = measure_asks(plugin.signature)
        leading = ("fit", TRUTH) if takes_truth else ("fit",)
        signature = self._signature(plugin, leading, "measure", place)
        for name in signature.required:
            if name not in [*asks, *typed]:
                form = f"{use} cannot be called as a measure, f(fit, truth)"
                raise Problem(place, f"{form}, without the parameter '{name}'. Add it.")
        return ParameterReader(self._document, plugin, signature).parameters(typed, asks, place)

    def statistic(self, use: str, place: Place) -> str:
        """Check a user's statistic, and return its `use` as stores spell it."""
        plugin, _ = self._named(use, place, "statistic")
        if self._signature(plugin, ("values",), "statistic", place).required:
            raise Problem(place, f"{use} cannot be called as a statistic, which is given the values alone.")
        return plugin.use

    def _named(self, given: Any, place: Place, role: str = "method") -> tuple[Plugin, dict[str, Any]]:
        """The plug-in that an entry uses, and its other keys. The path ./own.py is spelled own.py."""
        call = validate(Use, as_use(given), place)
        file, _, name = call.use.rpartition(":")
        use = f"{PurePath(file).as_posix()}:{name}" if file.endswith((".py", ".R", ".r")) else call.use
        if role != "method" and not OBJECT.fullmatch(use) and not file:
            forms = "file.py:name, file.R:name or package.module:name"
            raise Problem((*place, "use"), f"'{use}' is not a {role}: it is written {forms}")
        try:
            return self.plugins[use], dict(call.model_extra or {})
        except InputError as error:
            raise Problem((*place, "use"), str(error)) from None

    def _signature(self, plugin: Plugin, leading: tuple[str, ...], role: str, place: Place) -> Signature:
        """The plug-in's signature after the `leading` arguments, which it must take in this role."""
        signature = plugin.signature.after(len(leading))
        if signature is None or ((plugin.estimator or plugin.is_statsmodels) and role != "method"):
            form = f"f({', '.join(leading)}, ...)"
            message = f"{plugin.use} cannot be called as a {role}. In this study, one is written {form}."
            raise Problem((*place, "use"), message)
        return signature

    def _keyed(self, plugin: Plugin, signature: Signature, parameters: dict[str, Any]) -> Call:
        self.defaults[plugin.use] = {
            name: value
            for name, value in signature.defaults.items()
            if name not in (RNG, VALIDATION) or value is not None
        }
        keywords = [name for name in parameters if name not in signature.names]
        return keyed_call(plugin.use, parameters, signature.defaults, keywords)


def _asked_of_replication(plugin: Plugin, signature: Signature, typed: dict[str, Any]) -> list[str]:
    """The parameters that each replication fills. A user's own `validation` may be an ordinary parameter."""
    if plugin.is_builtin:
        offered = [RNG, VALIDATION, TRUTH]
    else:
        offered = [RNG] if VALIDATION in typed else [RNG, VALIDATION]
    return [name for name in offered if name in signature.names]


def _given_labels(plugin: Plugin, given: Any, place: Place) -> tuple[str, ...]:
    labels = validate(RootModel[Names], given, place).root
    if plugin.is_builtin or plugin.estimator or plugin.is_statsmodels:
        raise Problem(place, f"{plugin.use} gives one result. Only a function of yours can give several.")
    if not labels:
        raise Problem(place, "list the labels under which the function returns its results.")
    for label in labels:
        check_label(label, place)
    return labels


def _take_terms(
    plugin: Plugin, signature: Signature, typed: dict[str, Any], place: Place
) -> dict[str, str | None]:
    """Remove the key `terms` from a method's entry, unless it is a parameter of the plug-in."""
    if TERMS not in typed or TERMS in signature.names or plugin.is_builtin or plugin.estimator:
        return {}
    given = typed[TERMS]
    is_mapping = isinstance(given, dict) and all(isinstance(term, str | None) for term in given.values())
    if is_mapping:
        return typed.pop(TERMS)
    if signature.open_ended and not isinstance(given, dict):  # it takes any key, and this is none of ours
        return {}
    raise Problem(place, 'map each estimand to the model\'s name for it, as in terms: {trt: "arm[T.b]"}.')
