"""Starts that a few bad leverage points can break."""

import numpy as np

from simstudy.estimators.compiling import Vector
from simstudy.estimators.design import Design
from simstudy.estimators.kernels.linalg import least_squares_step
from simstudy.estimators.solvers.lad import minimise_lad


def least_squares_start(design: Design) -> Vector:
    coef = np.zeros(len(design.Z))
    least_squares_step(design.Z, np.ones(len(design.y)), design.y, coef)
    return coef


def lad_start(design: Design) -> Vector:
    coef = np.zeros(len(design.Z))
    minimise_lad(design.Z, design.y, np.zeros(len(coef)), coef)
    return coef
