"""Products of vectors and matrices."""

import numpy as np

from simstudy.estimators.compiling import Indices, Matrix, Vector, inner, kernel, leaf

# Observations are worked on in blocks that stay in the processor's cache.
SHORT_BLOCK = 512
LONG_BLOCK = 2048
BLAS_FROM = 128  # variables; with fewer, copying them for BLAS costs more than it saves
_LEAST_STRIP = 24  # variables


@inner
def copy_into(target: Vector, source: Vector) -> None:
    for i in range(source.size):
        target[i] = source[i]


@inner
def copied(source: Vector) -> Vector:
    target = np.empty(source.size)
    copy_into(target, source)
    return target


@inner
def fill(target: Vector, value: float) -> None:
    for i in range(target.size):
        target[i] = value


@inner
def total(values: Vector) -> float:
    result = 0.0
    for i in range(values.size):
        result += values[i]
    return result


@inner
def count_nonzero(values: Vector) -> int:
    count = 0
    for i in range(values.size):
        count += values[i] != 0.0
    return count


@leaf
def dot(left: Vector, right: Vector) -> float:
    """Over the length of `left`. `right` may be longer."""
    result = 0.0
    for i in range(left.size):
        result += left[i] * right[i]
    return result


@leaf
def add_multiple(target: Vector, factor: float, source: Vector) -> None:
    """Over the length of `source`. `target` may be longer."""
    for i in range(source.size):
        target[i] += factor * source[i]


@inner
def add_fitted(target: Vector, factor: float, Z: Matrix, coef: Vector) -> None:
    """Add `factor` times the fitted values of `coef` to `target`."""
    for first in range(0, Z.shape[1], LONG_BLOCK):
        part = target[first : first + LONG_BLOCK]
        for j in range(coef.size):
            if coef[j] != 0.0:
                add_multiple(part, factor * coef[j], Z[j, first : first + LONG_BLOCK])


@kernel
def residuals_of(Z: Matrix, y: Vector, coef: Vector) -> Vector:
    residuals = copied(y)
    add_fitted(residuals, -1.0, Z, coef)
    return residuals


@inner
def gather(Z: Matrix, variables: Indices) -> Matrix:
    """A copy of these rows of Z."""
    part = np.empty((variables.size, Z.shape[1]))
    for place in range(variables.size):
        copy_into(part[place], Z[variables[place]])
    return part


@inner
def row_products(left: Matrix, right: Matrix) -> Matrix:
    """left right', by BLAS. All products take this one form, since numba compiles each form anew."""
    return np.dot(left, right.T)


@inner
def weighted_products(Z: Matrix, weights: Vector, values: Vector) -> Vector:
    """Z W v, where the diagonal of W holds the weights."""
    products = np.zeros(len(Z))
    weighted = np.empty(min(values.size, LONG_BLOCK))
    for first in range(0, values.size, LONG_BLOCK):
        block_weights = weights[first : first + LONG_BLOCK]
        block_values = values[first : first + LONG_BLOCK]
        for i in range(block_values.size):
            weighted[i] = block_weights[i] * block_values[i]
        for j in range(len(Z)):
            products[j] += dot(Z[j, first : first + LONG_BLOCK], weighted)
    return products


@inner
def _add_small_gram(gram: Matrix, Z: Matrix, weights: Vector, first: int) -> None:
    """Add one block's share of the lower triangle.

    Rows a and b meet columns c to f in one loop, so that each number loaded serves several sums. That is
    about twice as quick as one sum at a time.
    """
    last = len(Z) - 1
    for a in range(0, last + 1, 2):
        b = min(a + 1, last)
        for c in range(0, b + 1, 4):
            d = min(c + 1, last)
            e = min(c + 2, last)
            f = min(c + 3, last)
            ac = ad = ae = af = bc = bd = be = bf = 0.0
            for step in range(weights.size):
                i = np.uint64(first) + np.uint64(step)
                weighted_a = weights[step] * Z[a, i]
                weighted_b = weights[step] * Z[b, i]
                ac += weighted_a * Z[c, i]
                ad += weighted_a * Z[d, i]
                ae += weighted_a * Z[e, i]
                af += weighted_a * Z[f, i]
                bc += weighted_b * Z[c, i]
                bd += weighted_b * Z[d, i]
                be += weighted_b * Z[e, i]
                bf += weighted_b * Z[f, i]
            sums_of_a = (ac, ad, ae, af)
            sums_of_b = (bc, bd, be, bf)
            for k in range(min(4, last + 1 - c)):
                gram[a, c + k] += sums_of_a[k]
                if b > a:
                    gram[b, c + k] += sums_of_b[k]


@inner
def _add_large_gram(gram: Matrix, Z: Matrix, weights: Vector, first: int) -> None:
    """Add one block's share of the lower triangle, in strips. A full product would do twice the work."""
    plain = np.empty((len(Z), weights.size))
    weighted = np.empty((len(Z), weights.size))
    for j in range(len(Z)):
        variable = Z[j, first : first + weights.size]
        for i in range(weights.size):
            plain[j, i] = variable[i]
            weighted[j, i] = weights[i] * variable[i]
    height = max(_LEAST_STRIP, len(Z) // 8)
    for top in range(0, len(Z), height):
        strip = row_products(weighted[top : top + height], plain[: top + height])
        for j in range(len(strip)):
            add_multiple(gram[top + j], 1.0, strip[j])


@kernel
def gram_of(Z: Matrix, weights: Vector) -> Matrix:
    """Z W Z', where the diagonal of W holds the weights."""
    p = len(Z)
    gram = np.zeros((p, p))
    for first in range(0, weights.size, SHORT_BLOCK):
        if p < BLAS_FROM:
            _add_small_gram(gram, Z, weights[first : first + SHORT_BLOCK], first)
        else:
            _add_large_gram(gram, Z, weights[first : first + SHORT_BLOCK], first)
    for j in range(p):
        for k in range(j):
            gram[k, j] = gram[j, k]
    return gram
