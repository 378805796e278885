"""A data section of release 0.2.0 keeps its keys and its draws.

released/digests.json has what `fingerprint` gave under that release. It is never written again.
"""

import json
import pkgutil
from pathlib import Path

import numpy as np
import pytest

from simstudy.kinds.regression.context import RegressionData
from simstudy.kinds.regression.files import read_file
from simstudy.study.document import read_document
from simstudy.study.load import load_study

FOLDER = Path(__file__).with_name("released")
STUDIES = read_document(FOLDER / "sections.yaml").content


def digest(values):
    """A weighted sum, since machines may round the same draws differently."""
    values = np.ravel(values)
    return float(np.arcsinh(values.astype(float)) @ np.sqrt(np.arange(2, len(values) + 2)))


def generator_of(section):
    if section.generator is None:
        return None
    function = pkgutil.resolve_name(section.generator.use.replace("own.py", "released.own"))
    return lambda rng, replication: function(rng, **section.generator.parameters)


def fingerprint(part):
    study = load_study({"seed": 7, "replications": 2, "methods": {"A": "mte"}} | part)
    keys, numbers = [], []
    for section in study.sections:
        keys += [section.key, section.draw_key, *section.parts.values()]
        contents = {key: read_file(options, study.folder) for key, options in section.files.items()}
        for replication in (1, 2):
            context = RegressionData(section, generator_of(section), contents, [1, 2])(replication)
            numbers += map(digest, context.arguments())
            for name, value in sorted(context.record().items()):
                numbers.append(digest(list(value) if name == "clean" else value))
            for name in section.parts:
                numbers += map(digest, context.supply(name))
    return {"keys": keys, "numbers": numbers}


@pytest.mark.parametrize("index", range(len(STUDIES)))
def test_a_released_data_section_keeps_its_keys_and_draws(index, monkeypatch):
    monkeypatch.chdir(FOLDER)
    monkeypatch.syspath_prepend(FOLDER.parent)
    released = json.loads((FOLDER / "digests.json").read_text())[index]
    found = fingerprint(STUDIES[index])
    assert found["keys"] == released["keys"], STUDIES[index]
    assert found["numbers"] == pytest.approx(released["numbers"], rel=1e-9, abs=1e-9), STUDIES[index]
