"""A bad study is refused with its file, its line and the likely fix."""

import pytest

from simstudy.errors import InputError
from simstudy.study.load import load_study

X = "{normal: {cov: {ar1: 0.5}}}"
GRID = "  n: [100, 200]"
CLEAN = "normal: {mean: 0, sd: 1}"
BOMB = "[&a0 [x, x], " + ", ".join(f"&a{i + 1} [{', '.join([f'*a{i}'] * 9)}]" for i in range(12)) + "]"
HUGE_GRID = "\n".join(f"  {name}: {list(range(10))}" for name in "nabcdefgh")

CHANGES = [
    ("n: $n", "n: 1:30", 7, "List the values"),
    ("[100, 200]", "[1,000]", 5, "1,000 would be read as two values"),
    ("replications: 10", "replications: 1,000", 3, "no comma"),
    ("t: 0.03", "t: 0,03", 15, "decimals with a point"),
    ("sd: 6", "sd: 6,5", 13, "decimals with a point"),
    ("{ar1: 0.5}", "{ar1:0.5}", 9, "ar1"),
    ("seed: 1", "seed: 1\nseed: 2", 3, "given twice, first on line 2"),
    ("  B:", "  A:", 16, "given twice"),
    ("replications", "replicatons", 3, "Did you mean 'replications'?"),
    ("  beta:", "  Beta:", 8, "Did you mean 'beta'?"),
    ("  beta: [1, 2, 0]\n", "", 6, "'beta' is missing"),
    ("replications: 10", "replications: 10.5", 3, "a whole number"),
    ("replications: 10", "replications: true", 3, "a whole number"),
    ("replications: 10", "replications: 0", 3, "greater than or equal to 1"),
    ("replications: 10", "replications: 1e9", 3, "limit of 10,000,000"),
    ("replications: 10", "replications: {min: 9, max: 5, mcse: {csr: 0.1}}", 3, "more than max"),
    ("replications: 10", "replications: {min: 5, max: 9}", 3, "'mcse' is missing"),
    ("replications: 10", "replications: {min: 5, max: 9, mcse: {crs: 0.1}}", 3, "Did you mean 'csr'?"),
    ("seed: 1", "seed: -1", 2, "greater than or equal to 0"),
    ("seed: 1", "timeout: 0", 2, "greater than 0"),
    ("name: small", "name: ../x", 1, "cannot name a folder"),
    ("name: small", "name: /tmp/x", 1, "cannot name a folder"),
    ("name: small", "name: ..", 1, "cannot name a folder"),
    ("t: 0.03", "ordr: $n", 15, "Did you mean 'order'?"),
    ("sd: 6", "sdd: $n", 13, "Did you mean 'sd'?"),
    ("n: $n", "n: $m", 7, "no factor 'm'"),
    ("n: $n", "n: $n.rows", 5, "no key 'rows'"),
    ("n: $n", "n: 50", 5, "nothing uses this factor"),
    ("[100, 200]", "[100, 1e2]", 5, "given twice"),
    ("[100, 200]", "[]", 5, "no levels"),
    ("[100, 200]", "[$n]", 5, "in terms of itself"),
    ("[100, 200]", "\n    - 100\n    - many", 7, "a whole number"),
    (GRID, GRID + "\n  method: [a]", 6, "column of summary.csv"),
    (GRID, GRID + "\n  exclude: [{n: 300}]", 6, "Choose from: 100, 200"),
    (GRID, GRID + "\n  exclude: [{N: 100}]", 6, "Did you mean 'n'?"),
    (GRID, GRID + "\n  exclude: [{n: [100, 200]}]", 6, "leaves out every scenario"),
    (GRID, HUGE_GRID, 4, "1,000,000,000 scenarios, and the limit is 10,000"),
    ("[100, 200]", "[1e11]", 5, "the limit is 200,000,000"),
    ("[1, 2, 0]", "[1]\n  d: 1e12", 9, "the limit is 1,000,000"),
    ("seed: 1", f"definitions: {BOMB}", 2, "limit of 200,000 values"),
    ("seed: 1", "definitions: &a [*a]", 2, "limit of 40 levels"),
    ("seed: 1", "definitions: &a {<<: *a}", 2, "limit of 40 levels"),
    ("seed: 1", "seed: !!python/name:os.getpid", 2, "no YAML tags"),
    ("  beta:", "\tbeta:", 8, "spaces instead of tabs"),
    ("weight: 0.8", "weight: 0.7", 11, "sum to 0.9"),
    ("[1, 2, 0]", "[1, 2, 0]\n  d: 2", 9, "Raise d"),
    ("[1, 2, 0]", "[1, .nan]", 8, "finite"),
    ("{ar1: 0.5}", "[[1, 2, 0], [2, 1, 0], [0, 0, 1]]", 9, "not positive definite"),
    ("{ar1: 0.5}", "[[1, 1, 0], [1, 1, 0], [0, 0, 1]]", 9, "not positive definite"),
    ("{ar1: 0.5}", "[[1, 0.5, 0], [0, 1, 0], [0, 0, 1]]", 9, "not symmetric"),
    ("{ar1: 0.5}", "[[1, 0], [0, 1]]", 9, "3 rows of 3"),
    ("{ar1: 0.5}", "{equicorrelated: -0.5}", 9, "not positive definite"),
    ("{ar1: 0.5}", "{ar1: 1}", 9, "less than 1"),
    ("{ar1: 0.5}", "{ar1: }", 9, "a matrix is"),
    ("{ar1: 0.5}", "{AR1: 0.5}", 9, "Did you mean 'ar1'?"),
    (X, "{normal: {mean: [1, 2]}}", 9, "2 values for d = 3"),
    (X, "{t: {df: 2}}", 9, "model error is undefined"),
    (X, "cauchy", 9, "model error is undefined"),
    (X, "{mixture: [{weight: 0.9, normal: {}}, {t: {df: 1}}]}", 9, "model error is undefined"),
    (X, "{normal: {}, cov: identity}", 9, "'cov' does not belong here"),
    (X, X + "\n  outliers: {fraction: 0.1}", 10, "say what is spoiled"),
    (X, X + "\n  outliers: {fraction: 10, y: cauchy}", 10, "less than or equal to 1"),
    (X, X + "\n  outliers: {count: 101, y: cauchy}", 10, "only n = 100 rows"),
    (X, X + "\n  outliers: {count: 1, y: cauchy, beta: [1]}", 10, "not both"),
    (CLEAN, "normal: {scale: 1}", 12, "Choose from: mean, sd"),
    (CLEAN, "laplase: {}", 12, "Did you mean 'laplace'?"),
    (CLEAN, "laplace: {sd: 2}", 12, "Choose from: loc, scale"),
    (CLEAN, "t: {}", 12, "'df' is missing"),
    (CLEAN, "t: {df: -1}", 12, "greater than 0"),
    (CLEAN, "gamma: {a: -1}", 12, "out of range"),
    (CLEAN, "t: 3", 12, "t: {df: 3}"),
    ("contaminant: true", "contaminent: true", 13, "Did you mean 'contaminant'?"),
    ("t: 0.03", "lamb: 1", 15, "Did you mean 'lam'?"),
    ("t: 0.03", "t: -1", 15, "t "),
    ("use: mte", "use: mtee", 15, "mte"),
    ("use: mte, ", "", 15, "'use' is missing"),
    ("alpha: 1", "alpah: 1", 16, "Did you mean 'alpha'?"),
    (", alpha: 1", "", 16, "alpha"),
    ("alpha: 1", "alpha: 1, rng: 3", 16, "rng"),
    ("alpha: 1", "alpha: no", 16, "write false"),
    ("alpha: 1", "alpha: {tune: [1, 2], by: validation}", 16, "needs validation rows"),
    ("alpha: 1", "alpha: {tune: [1, 2]}", 16, "'by' is missing"),
    ("t: 0.03", "t: {tune: [1, -2], by: cv}", 15, "t "),
    ("[100, 200]", "{logspace: [-2, 2, 5]}", 5, "must be positive"),
    ("seed: 1", "same_draws: [m]", 2, "no factor 'm'"),
    ("seed: 1", "estimands: [4]", 2, "no position from 1 to d"),
    ("own.py:fit", "own.py:fitt", 16, "fitt"),
    ("own.py:fit", "absent.py:fit", 16, "absent.py"),
]


@pytest.mark.parametrize(("old", "new", "line", "fix"), CHANGES, ids=lambda value: str(value)[:30])
def test_a_bad_value(refusal, old, new, line, fix):
    message = refusal({old: new})
    assert f"study.yaml, line {line}: " in message
    assert fix in message


@pytest.mark.parametrize(
    ("more", "fix"),
    [
        ("measures: [tprr]", "Did you mean 'tpr'?"),
        ("measures: [own.py:largest, own.py:largest]", "already"),
        ("measures: [own.py:absent]", "absent"),
        ("measures: [own.py:fit]", "(fit, truth)"),
        ("measures: [rmspe]", "there are no test rows"),
        ("measures: [bias]", "estimands: [1, 2]"),
        ("measures: [{of: me, statistic: sd}]", "give it a name"),
        ("measures: [{name: r, of: me, relative_to: a}]", "Did you mean 'A'?"),
        ("measures: [{name: c, of: coverage, level: 90}]", "between 0 and 1"),
        ("tables: {main: {over: {m: max}}}", "no factor 'm'"),
        ("figures: {f: {kind: zip}}", "estimands: [1]"),
        ("published: {source: s, replications: 9, values: [{n: 100, csr: 1}]}", "say which method"),
        ("tables: {main: {row: [n]}}", "Did you mean 'rows'?"),
        ("tables: {main: {where: {n: 300}}}", "100, 200"),
        ("labels: {AA: text}", "Did you mean 'A'?"),
        ("figures: {f: {x: m}}", "no factor 'm'"),
        ("figures: {f: {x: n.rate}}", "no number under rate"),
        ("figures: {f: {kind: selection, baseline: A}}", "does not use this key"),
        ("figures: {../f: {}}", "lower-case letters"),
    ],
)
def test_a_bad_measure_table_or_figure(refusal, more, fix):
    message = refusal(more=more)
    assert "study.yaml, line 17: " in message
    assert fix in message


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "not a study"),
        (b"x,y\n1,2\n", "not a study"),
        ("seed: 1\nname: \xe9t\xe9".encode("cp1252"), "line 2: this is not UTF-8"),
        (b"a: [1, 2\nb: 3", "not valid YAML"),
        (b"[" * 2000, "limit of 40 levels"),
        (b"#" * 1_000_001, "limit of 1,000,000 bytes"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_file_that_is_no_study(tmp_path, content, cause):
    (tmp_path / "bad.yaml").write_bytes(content)
    with pytest.raises(InputError, match=cause):
        load_study(tmp_path / "bad.yaml")


def test_a_files_name_cannot_lead_out_of_the_results_folder(study_file):
    path = study_file({"name: small\n": ""})
    with pytest.raises(InputError, match="cannot name a folder"):
        load_study(path.rename(path.with_name("...yaml")))


def test_a_mean_of_worst_coverages_is_refused_with_its_line(refusal):
    table = "tables: {main: {measures: [coverage], over: {n: worst, a: mean}}}"
    message = refusal({GRID: f"{GRID}\n  a: [1, 2]", "alpha: 1": "alpha: $a"}, table)
    assert "study.yaml, line 18: " in message
    assert "would cancel in a mean" in message


def test_a_missing_file_gets_the_nearest_name():
    with pytest.raises(InputError, match="Did you mean 'table1'"):
        load_study("tabel1")
