import numpy as np
from scipy import stats

from simstudy import Estimate, Sample


def draw(rng, n, mean):
    return Sample(rng.normal(mean, size=n), {"mean": mean, "variance": 1.0})


def student(data):
    test = stats.ttest_1samp(data, 0)
    lower, upper = test.confidence_interval()
    mean = Estimate(data.mean(), stats.sem(data), lower, upper, test.pvalue)
    return {"mean": mean, "variance": data.var(ddof=1)}


def median(data):
    p = np.nan if data[0] > 1 else stats.binomtest(int((data > 0).sum()), len(data)).pvalue
    return {"mean": Estimate(np.median(data), 1.2533 * stats.sem(data), p=p), "variance": data.var()}
