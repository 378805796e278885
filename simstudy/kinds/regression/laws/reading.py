"""From a law as it was typed to its canonical form, and from that to a `Law`.

scipy.stats is slow to import, so `from_scipy` is imported only for a law that needs it.
"""

from typing import Any, NamedTuple

from pydantic import RootModel

from simstudy.errors import suggestion
from simstudy.kinds.regression.files import Files
from simstudy.kinds.regression.laws.law import LAWS, Contaminant, Law, LawOptions, Spec, without_defaults
from simstudy.records.keys import canonical
from simstudy.study.problems import Place, Problem
from simstudy.study.validation import validate

_OPTIONS = tuple(LawOptions.model_fields)
_OWNER_OF_OPTION = {"weight": "a component of a mixture", "size": "one of blocks"}
_FORM = "A law is one name with its parameters, as in normal: {mean: 0}."


class TypedLaw(NamedTuple):
    """A law as it was typed at `place`. Its parameters are not yet checked."""

    name: str
    parameters: Any
    options: LawOptions
    place: Place


def read_law(given: Any, d: int | None, place: Place, files: Files) -> Spec:
    """Check a law, and return its canonical form.

    Args:
        given: The law as the study file has it.
        d: The length of a row, or None for the law of one number.
        place: Where it stands in the study file.
        files: Any file that the law reads is added to these.
    """
    return canonical(check_law(split_law(given, place), d, files))


def build_law(spec: Spec, d: int | None, files: Files) -> Law:
    """The law with this canonical form.

    Args:
        spec: What `read_law` gave.
        d: The length of a row, or None for the law of one number.
        files: The data section's files.
    """
    name = next(key for key in spec if key not in _OPTIONS)
    if name in LAWS:
        law = LAWS[name](spec[name], d, files)
    else:
        from simstudy.kinds.regression.laws.from_scipy import ScipyLaw

        law = ScipyLaw(name, spec[name], d, files)
    if spec.get("contaminant"):
        return Contaminant(law)
    return law


def split_law(given: Any, place: Place, allowed_option: str = "") -> TypedLaw:
    """Tell a law's name and parameters from its options. `cauchy` and `cauchy:` stand for `cauchy: {}`.

    Args:
        given: The law as the study file has it.
        place: Where it stands in the study file.
        allowed_option: `weight` in a mixture, and `size` among blocks.
    """
    if isinstance(given, str):
        given = {given: {}}
    if not isinstance(given, dict):
        raise Problem(place, f"expected a law. {_FORM}")
    options = validate(LawOptions, {key: given[key] for key in _OPTIONS if key in given}, place)
    for key, owner in _OWNER_OF_OPTION.items():
        if getattr(options, key) is not None and key != allowed_option:
            raise Problem((*place, key), f"only {owner} has a {key}.")

    rest: Spec = {key: {} if value is None else value for key, value in given.items() if key not in _OPTIONS}
    if isinstance(rest.get("file"), str):  # the reader's options stand beside it
        return TypedLaw("file", rest, options, place)
    if len(rest) == 1:
        name, parameters = rest.popitem()
        return TypedLaw(name, parameters, options, place if name == "file" else (*place, name))
    for key, value in rest.items():
        if key not in LAWS and not isinstance(value, dict):
            hint = suggestion(key, [*LAWS, *_OPTIONS])
            raise Problem((*place, key), f"'{key}' does not belong here.{hint} {_FORM}")
    raise Problem(place, f"found {' and '.join(rest) or 'no law'}. {_FORM} Combine laws with mixture.")


def check_law(typed: TypedLaw, d: int | None, files: Files) -> Spec:
    """The law with its parameters checked, and with its mark if it is a contaminant.

    Args:
        typed: What `split_law` gave.
        d: The length of a row, or None for the law of one number.
        files: Any file that the law reads is added to these.
    """
    if typed.name in LAWS:
        spec = _check_own_law(typed, d, files)
    else:
        from simstudy.kinds.regression.laws.from_scipy import read_parameters

        spec = {typed.name: without_defaults(read_parameters(typed.name, typed.parameters, typed.place))}
    if typed.options.contaminant:
        return spec | {"contaminant": True}
    return spec


def _check_own_law(typed: TypedLaw, d: int | None, files: Files) -> Spec:
    law = LAWS[typed.name]
    schema = law.row_schema if d else law.number_schema
    if schema is None:
        raise Problem(typed.place, f"{typed.name} gives rows of covariates, and one number is wanted here.")
    if not issubclass(schema, RootModel) and not isinstance(typed.parameters, dict):
        first = next(iter(schema.model_fields))
        example = f"{typed.name}: {{{first}: {typed.parameters}}}"
        raise Problem(typed.place, f"name the parameters, as in {example}.")
    return law.read(validate(schema, typed.parameters, typed.place), d, typed.place, files)


def without_marks(spec: Any) -> Any:
    """A data section, or a part of one, without its `contaminant` marks, which never change the draws."""
    if isinstance(spec, dict):
        return {key: without_marks(value) for key, value in spec.items() if key != "contaminant"}
    if isinstance(spec, list) and spec and isinstance(spec[0], dict):
        return [without_marks(item) for item in spec]
    return spec
