"""From the data section of a study file to a `DataSection`, with the keys of its draws and its fits."""

from typing import Any

from simstudy.errors import unknown
from simstudy.kinds.regression.design import LinearModel
from simstudy.kinds.regression.files import Files
from simstudy.kinds.regression.generated import Generated
from simstudy.kinds.regression.laws import Spec
from simstudy.kinds.regression.offer import DENSE
from simstudy.kinds.regression.origin import DATA, SAME_DRAWS, Origin
from simstudy.kinds.regression.real import RealData
from simstudy.records.keys import canonical, content_key
from simstudy.study.model import TEST, VALIDATION, Call, DataRequest, DataSection
from simstudy.study.problems import Problem
from simstudy.study.validation import validate


def origin_class(data: Any, generator: Call | None) -> type[Origin]:
    """Where the rows come from. `data` is the section, as it was typed or in canonical form."""
    if generator:
        return Generated
    if isinstance(data, dict) and "file" in data:
        return RealData
    return LinearModel


def read_section(request: DataRequest) -> DataSection:
    """Check a regression's data section and key it, or raise a `Problem`."""
    origin = origin_class(request.given, request.generator)
    files = Files(request.folder)
    checked = origin.read(validate(origin.schema, request.given, DATA), request, files)
    spec = canonical(checked.spec)
    if request.shared:
        spec[SAME_DRAWS] = True
    features = checked.features
    if DENSE in request.outline.features or _has_no_zero_slope(spec):
        features += (DENSE,)
    if "family" in spec:
        features += (spec["family"],)
    draw_key = content_key(request.seed, checked.deciding)
    return DataSection(
        spec,
        training_key(draw_key, request.generator, spec),
        draw_key,
        generator=request.generator,
        parts={part: _part_key(part, spec) for part in (VALIDATION, TEST) if part in spec},
        features=features,
        names=checked.names,
        estimands=_estimands(request.estimands, checked.names, spec.get("d")),
        files=files.options,
        size=checked.size,
        pass_length=checked.pass_length,
        notes=(*files.notes(), *checked.notes),
    )


def training_key(draw_key: str, generator: Call | None, spec: Spec) -> str:
    """The key of the training rows and their truth. Adding further rows keeps it, and so refits nothing.

    Args:
        draw_key: The key of the section's random streams.
        generator: The user's generator, if the section has one.
        spec: The section's canonical form.
    """
    training = {key: value for key, value in spec.items() if key not in (VALIDATION, TEST)}
    return content_key(draw_key, generator and generator.key, training)


def _has_no_zero_slope(spec: Spec) -> bool:
    slopes = spec.get("beta")
    if isinstance(slopes, dict):  # such as {first: 5, value: ...}
        return any(slopes.get(form) == spec["d"] for form in ("first", "spaced", "random"))
    return slopes is not None and len(slopes) == spec["d"] and all(slopes)


def _part_key(part: str, spec: Spec) -> str:
    # Real data's test rows are those that the validation rows leave over.
    validation = spec.get(VALIDATION) if "file" in spec else ""
    return f"{part} {spec[part]} {validation}"


def _estimands(given: tuple[str, ...], names: tuple[str, ...], d: int | None) -> tuple[str, ...]:
    """Each by its variable's name where there are names, and otherwise by its position."""
    return tuple(dict.fromkeys(_estimand(name, names, d) for name in given))


def _estimand(typed: str, names: tuple[str, ...], d: int | None) -> str:
    if typed in names:
        return typed
    position = int(typed) if typed.isdecimal() else 0
    if position >= 1 and (d is None or position <= d):  # a generator's d may vary
        return names[position - 1] if names else str(position)
    if names:
        raise Problem(("estimands",), unknown("variable", typed, names))
    last = f"d, which is {d}" if d else "d"
    raise Problem(("estimands",), f"'{typed}' is no position from 1 to {last}.")
