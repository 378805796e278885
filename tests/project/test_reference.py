"""The manual's reference pages list exactly what the code accepts."""

import inspect
import json
import re
from pathlib import Path
from typing import get_args

import pytest
import typer

import simstudy
from simstudy.cli import app
from simstudy.estimators.catalog import METHODS
from simstudy.kinds.regression.laws import LAWS
from simstudy.kinds.regression.quantities import regression_quantities
from simstudy.records.measure import Sort
from simstudy.reporting.formats import SUFFIXES
from simstudy.results import Results
from simstudy.study import formulas, limits, quantities, schema

DOCS = Path(__file__).parents[2] / "docs"
SCHEMA = json.loads((DOCS / "study.schema.json").read_text("utf-8"))
COMMANDS = typer.main.get_command(app).commands
SORTS = {
    Sort.OUTCOME: "rate",
    Sort.SHARE: "share",
    Sort.LOSS: "loss",
    Sort.SIGNED_ERROR: "number",
    Sort.NUMBER: "number",
    Sort.OVERALL: "overall",
}


def section(place):
    """The text from the heading in `page: heading` to the next heading."""
    page, heading = place.split(": ")
    text = (DOCS / f"{page}.md").read_text("utf-8")
    without_examples = re.sub(r"^```.*?^```$", "", text, flags=re.DOTALL | re.MULTILINE)
    return re.search(rf"^#+ {heading}\n(.*?)(?=^#|\Z)", without_examples, re.DOTALL | re.MULTILINE)[1]


def rows(place):
    """The cells of the section's first table, less its header."""
    table = re.search(r"^(\|.*\n)+", section(place), re.MULTILINE)[0]
    return [line[1:-1].split(" | ") for line in table.splitlines()[2:]]


def code_in(text):
    return re.findall("`([^`]+)`", text)


def listed(place):
    return {name for row in rows(place) for name in code_in(row[0])}


def keys(definition):
    return set(SCHEMA["$defs"][definition]["properties"])


def choices(model, key):
    return set(get_args(model.model_fields[key].annotation))


def every_quantity():
    return regression_quantities(has_estimands=True) | quantities._OF_EVERY_FIT


def measure_keys():
    found = [*every_quantity().values(), *regression_quantities(has_estimands=False).values()]
    return keys("MeasureSpec") | {name for quantity in found for name in quantity.parameters}


ACCEPTED = {
    "reference/study-file: Keys": set(SCHEMA["properties"]),
    "reference/study-file: Tuning": set(get_args(get_args(schema.Tune.model_fields["by"].annotation)[0])),
    "reference/data: Keys of a design": keys("DesignSpec"),
    "reference/data: Laws": set(LAWS),
    "reference/data: Outliers": keys("OutliersSpec"),
    "reference/data-files: Options": keys("FileSpec") - {"file"},
    "reference/measures: The keys of a measure": measure_keys(),
    "reference/tables: The keys of a table": keys("TableSpec"),
    "reference/tables: Formats": set(SUFFIXES.values()),
    "reference/tables: LaTeX": choices(schema.TableSpec, "environment"),
    "reference/figures: Kinds": choices(schema.FigureSpec, "kind"),
    "reference/figures: The keys of a figure": keys("FigureSpec"),
    "guides/estimates: Keys": keys("EstimatesSpec"),
}


@pytest.mark.parametrize("place", ACCEPTED)
def test_a_table_lists_what_is_accepted(place):
    assert listed(place) == ACCEPTED[place]


def test_every_word_of_the_schema_is_in_the_manual():
    """This covers the keys and choices that prose explains, and no table lists."""

    def words(node):
        if isinstance(node, dict):
            yield from node.get("properties", ())
            yield from node.get("enum", ())
            node = list(node.values())
        if isinstance(node, list):
            for part in node:
                yield from words(part)

    pages = [*DOCS.glob("reference/*.md"), *DOCS.glob("guides/*.md")]
    text = "".join(page.read_text("utf-8") for page in pages)
    code = " ".join(re.findall("```.*?```|`.*?`", text, re.DOTALL))
    assert set(words(SCHEMA)) - set(re.findall(r"[\w*]+", code)) == set()


def test_built_in_methods():
    assert {name for name in listed("reference/study-file: Methods") if ":" not in name} == set(METHODS)


def test_functions_of_a_formula():
    sentence = section("reference/study-file: Formulas").partition("the functions")[2].partition(".")[0]
    assert set(code_in(sentence)) == set(formulas._FUNCTIONS)


def test_limits():
    stated = re.findall(r"\d[\d,]*\d", " ".join(row[1] for row in rows("reference/study-file: Limits")))
    in_code = {value for name, value in vars(limits).items() if name.isupper() and name != "PANELS"}
    assert {int(number.replace(",", "")) for number in stated} == in_code


def test_measures_and_their_sorts():
    stated = {
        name: sort
        for heading in ("Of every fit", "Of each estimand", "Of a regression")
        for names, sort, _ in rows(f"reference/measures: {heading}")
        for name in code_in(names)
    }
    in_code = {name: SORTS[quantity.sort] for name, quantity in every_quantity().items()}
    assert stated == in_code | {"extras.KEY": "loss", "bias_J": "number"}


def test_commands_and_their_options():
    also_keys = {
        "table": ACCEPTED["reference/tables: The keys of a table"],
        "fit": ACCEPTED["reference/data-files: Options"] - {"header"},
    }
    stated = {}
    for usage, _, options in rows("reference/commands: Commands"):
        command = code_in(usage)[0].split()[0]
        names = {option.split()[0].removeprefix("--").removeprefix("no-") for option in code_in(options)}
        stated[command] = names | also_keys.get(command, set())
    in_code = {
        name: {each.opts[0].removeprefix("--") for each in command.params if each.opts[0].startswith("--")}
        for name, command in COMMANDS.items()
    }
    assert stated == in_code


def test_the_python_api():
    page = (DOCS / "reference/python.md").read_text("utf-8")
    stated = {
        name: [parameter.lstrip("*") for parameter in parameters.split(", ") if parameter]
        for name, parameters in re.findall(r"^\| `([\w.]+)\((.*?)\)`", page, re.MULTILINE)
    }
    public = {name: getattr(simstudy, name) for name in simstudy.__all__}
    public |= {f"results.{name}": getattr(Results, name) for name in ("summary", "replications", "table")}
    in_code = {
        name: [parameter for parameter in inspect.signature(function).parameters if parameter != "self"]
        for name, function in public.items()
    }
    assert stated == in_code
