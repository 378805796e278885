"""Two normal groups of n rows each, and two tests from scipy."""

from scipy import stats


def generate(rng, n, effect):
    return {"treated": rng.normal(effect, size=n), "control": rng.normal(size=n)}


def t_test(data):
    return stats.ttest_ind(data["treated"], data["control"])


def rank_sum(data):
    return stats.mannwhitneyu(data["treated"], data["control"])
