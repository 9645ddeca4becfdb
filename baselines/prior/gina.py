"""Digits as images: deskewed, then described by histograms of oriented gradients."""

import numpy as np
from scipy.ndimage import affine_transform
from sklearn.base import BaseEstimator
from sklearn.preprocessing import FunctionTransformer, normalize

from baselines.blending.estimators import Members
from baselines.prior.subclasses import SubclassClassifier
from baselines.vectors.kernels import Gaussian
from baselines.vectors.lssvm import LSSVMClassifier

IMAGE_SIZE = 28
IMAGE_CENTRE = (IMAGE_SIZE - 1) / 2
DIRECTION_COUNT = 12
CELL_SIZE = 4


def deskew_image(image: np.ndarray) -> np.ndarray:
    """Centre the ink, and shear it until its rows and columns are uncorrelated."""
    ink = image / (image.sum() or 1)
    positions = np.arange(IMAGE_SIZE)
    row, column = ink.sum(axis=1) @ positions, ink.sum(axis=0) @ positions
    height = ink.sum(axis=1) @ (positions - row) ** 2
    slant = (positions - row) @ ink @ (positions - column) / max(height, 1e-6)
    offset = [row - IMAGE_CENTRE, column - IMAGE_CENTRE - slant * IMAGE_CENTRE]
    return affine_transform(image, [[1, 0], [slant, 1]], offset, order=1)


def compute_gradient_histograms(pixels: np.ndarray) -> np.ndarray:
    """Edge strength by direction, in soft overlapping cells so that a shift changes little."""
    images = pixels.reshape(-1, IMAGE_SIZE, IMAGE_SIZE)
    dy, dx = np.gradient(np.array(list(map(deskew_image, images)), np.float32), axis=(1, 2))
    strength, angle = np.hypot(dy, dx), np.arctan2(dy, dx) * (DIRECTION_COUNT / 2 / np.pi)
    centres = np.arange(IMAGE_CENTRE % CELL_SIZE, IMAGE_SIZE, CELL_SIZE)
    distances = np.arange(IMAGE_SIZE) - centres[:, None]
    cells = np.exp(-2 * (distances / CELL_SIZE) ** 2, dtype=np.float32)
    maps = []
    for direction in range(DIRECTION_COUNT):
        difference = abs(angle - direction)
        closeness = (1 - np.minimum(difference, abs(difference - DIRECTION_COUNT))).clip(0)
        maps.append((cells @ (strength * closeness) @ cells.T).reshape(len(images), -1))
    return normalize(np.sqrt(np.hstack(maps)))


def build_features() -> BaseEstimator:
    return FunctionTransformer(compute_gradient_histograms)


def build_members() -> Members:
    model = SubclassClassifier(LSSVMClassifier([Gaussian(0.1), Gaussian(0.3)]), sharpness=10)
    return [("LS-SVM over the ten digits, on upright strokes", model)]
