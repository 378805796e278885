"""The measure of the two sensitivity studies."""

from simstudy import Fit, Truth


def sensitivity(fit: Fit, truth: Truth) -> float:
    """n times the error of the slope.

    Without the planted row every method here is unbiased, by symmetry. So the mean over replications is the
    expected sensitivity curve: n times the change that the row makes.
    """
    return len(truth.clean) * float(fit.coef[0] - truth.beta[0])
