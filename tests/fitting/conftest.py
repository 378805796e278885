import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def plants():
    """y = 1 + 2 dose - 1.5 light + 3 [soil is sand] + noise. Rows 4, 11 and 30 (from 1) are wild."""
    rng = np.random.default_rng(7)
    n = 80
    frame = pd.DataFrame(
        {
            "dose": rng.normal(5, 2, n).round(2),
            "soil": rng.choice(["clay", "loam", "sand"], n),
            "light": rng.normal(0, 1, n).round(2),
            "noise": rng.normal(2000, 500, n).round(1),
        }
    )
    y = (
        1
        + 2 * frame["dose"]
        - 1.5 * frame["light"]
        + 3 * (frame["soil"] == "sand")
        + rng.uniform(-0.5, 0.5, n)
    )
    y.iloc[[3, 10, 29]] += 25
    return frame.assign(growth=y.round(2))


@pytest.fixture
def X(plants):
    return plants.drop(columns="growth")


@pytest.fixture
def y(plants):
    return plants["growth"]


@pytest.fixture
def save(tmp_path):
    def write(content, name="data.csv"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write
