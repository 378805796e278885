"""A data section's parts as formulas in HTML. `Markup.format` escapes whatever it is given."""

from typing import Any

from markupsafe import Markup

from simstudy.data.laws import law_name

_MOST_ENTRIES = 20
_LARGEST_MATRIX = 8
_MINUS = "\N{MINUS SIGN}"


def number(value: float) -> str:
    return (f"{value:,}" if isinstance(value, int) and abs(value) < 1e9 else f"{value:.12g}").replace(
        "-", _MINUS
    )


def vector(values: list[float], length: int = 0) -> str:
    """`values` padded with zeros to `length`."""
    zeros = max(length - len(values), 0)
    entries = [number(value).replace(",", "") for value in values[:_MOST_ENTRIES]]
    if len(values) > _MOST_ENTRIES:
        return f"({', '.join(entries)}, \N{HORIZONTAL ELLIPSIS})"
    entries += ["0"] * zeros if zeros <= 6 else ["0", "\N{HORIZONTAL ELLIPSIS}", "0"]
    return f"({', '.join(entries)})"


def law(spec: dict[str, Any], *, of_row: bool) -> Markup:
    name = law_name(spec)
    formula = _named_law(name, spec[name], of_row)
    return formula + Markup(" <small>[contaminant]</small>") if spec.get("contaminant") else formula


def _named_law(name: str, given: Any, of_row: bool) -> Markup:
    if name == "mixture":
        return Markup(" + ").join(_component(part, of_row) for part in given)
    if name == "constant":
        return Markup("the constant {}").format(_location(given, of_row))
    mean, sd = _location(given.get("mean", 0), of_row), given.get("sd", 1)
    variance = Markup("{}<sup>2</sup>").format(number(sd)) if sd != 1 else ""
    if name == "normal" and of_row:
        return Markup("N({}, {}{})").format(mean, variance, _matrix(given.get("cov", "identity")))
    if name == "normal":
        return Markup("N({}, {})").format(mean, variance or "1")
    if name == "t" and of_row:
        scatter = _matrix(given.get("scatter", "identity"))
        return Markup("t<sub>{}</sub>({}, {})").format(number(given["df"]), mean, scatter)
    parameters = ", ".join(f"{key} = {number(value)}" for key, value in given.items())
    columns = ", independently in each column" if of_row else ""
    return Markup("<code>scipy.stats.{}</code>({}){}").format(name, parameters, columns)


def _component(spec: dict[str, Any], of_row: bool) -> Markup:
    form = (
        "{} \N{MULTIPLICATION SIGN} {{{}}}" if law_name(spec) in ("mixture", "constant") else "{}&thinsp;{}"
    )
    return Markup(form).format(number(spec["weight"]), law(spec, of_row=of_row))


def _location(value: Any, of_row: bool) -> str:
    if isinstance(value, list):
        return vector(value)
    return Markup("{}&middot;<b>1</b>").format(number(value)) if of_row and value else number(value)


def _matrix(spec: Any) -> Markup:
    if spec == "identity":
        return Markup("<i>I</i>")
    if isinstance(spec, list):
        if len(spec) > _LARGEST_MATRIX:
            return Markup("the {0} &times; {0} matrix in manifest.json").format(len(spec))
        return Markup("[{}]").format(", ".join(map(vector, spec)))
    ((structure, r),) = spec.items()
    base = number(r) if r > 0 else f"({number(r)})"
    if structure == "ar1":
        return Markup("[{}<sup>|<i>i</i>&minus;<i>j</i>|</sup>]").format(base)
    return Markup("[{}&thinsp;<i>I</i> + {}&thinsp;<b>11</b>&prime;]").format(number(1 - r), base)


def outliers(spec: dict[str, Any], d: int) -> Markup:
    changes = []
    if "x" in spec:
        changes.append(Markup("<i>x</i> &sim; {}").format(law(spec["x"], of_row=True)))
    if "y" in spec:
        changes.append(Markup("<i>y</i> &sim; {}").format(law(spec["y"], of_row=False)))
    elif "beta" in spec:
        intercept = f"{number(spec['intercept'])} + " if "intercept" in spec else ""
        rival = Markup("<i>y</i> = {}<i>x</i>&prime;{} + <i>e</i>, with <i>e</i> &sim; {}")
        changes.append(rival.format(intercept, vector(spec["beta"], d), law(spec["error"], of_row=False)))
    else:
        changes.append(Markup("<i>y</i> is kept"))
    return Markup(" and ").join(changes)
