"""Draw small noisy scenes of discs and bars, and save five pixel classifiers' maps of them."""

import warnings
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy import ndimage
from sklearn.base import BaseEstimator, clone
from sklearn.discriminant_analysis import QuadraticDiscriminantAnalysis
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier

FOLDER = Path(__file__).parent / "segmentation"
HEIGHT, WIDTH, CLASSES = 20, 24, 3
OOF_IMAGES, TEST_IMAGES, FOLDS = 30, 10, 5
VOID = 255
COLOURS = np.array([[0, 0, 0], [1, 0.6, 0], [0.8, 0, 0.7]])

MODELS: dict[str, tuple[BaseEstimator, tuple[float, ...]]] = {
    "boosting_fine": (HistGradientBoostingClassifier(max_iter=30, max_depth=4, random_state=0), (0, 0.7)),
    "forest": (RandomForestClassifier(30, min_samples_leaf=5, random_state=0), (0, 1.5)),
    "forest_seed1": (RandomForestClassifier(30, min_samples_leaf=5, random_state=1), (0, 1.5)),
    "mlp_coarse": (MLPClassifier((16,), max_iter=30, random_state=0), (1.5, 4)),
    "qda": (QuadraticDiscriminantAnalysis(reg_param=0.01), (1,)),
}
"""Each with the radii of the blurs that it sees a scene through."""


def draw_scene(rng: np.random.Generator) -> tuple[NDArray[Any], NDArray[Any]]:
    """A colour image and its mask: 0 for the ground, 1 for a disc and 2 for a bar."""
    lines, columns = np.indices((HEIGHT, WIDTH))
    mask = np.zeros((HEIGHT, WIDTH), np.uint8)
    mask[np.hypot(lines - rng.uniform(0, HEIGHT), columns - rng.uniform(0, WIDTH)) < rng.uniform(4, 8)] = 1
    angle = rng.uniform(0, np.pi)
    across = (lines - HEIGHT / 2) * np.cos(angle) + (columns - WIDTH / 2) * np.sin(angle)
    mask[abs(across - rng.uniform(-6, 6)) < rng.uniform(0.8, 2)] = 2
    tint = rng.normal(0, 0.15, 3)
    return COLOURS[mask] + tint + rng.normal(0, 0.7, (HEIGHT, WIDTH, 3)), mask


def main() -> None:
    warnings.simplefilter("ignore", ConvergenceWarning)
    rng = np.random.default_rng(0)
    images, masks = map(
        np.stack, zip(*(draw_scene(rng) for _ in range(OOF_IMAGES + TEST_IMAGES)), strict=True)
    )
    oof, test = np.arange(OOF_IMAGES), np.arange(OOF_IMAGES, len(images))
    for folder in ("oof", "test", "masks", "test_masks"):
        (FOLDER / folder).mkdir(parents=True, exist_ok=True)
    for name, (model, radii) in MODELS.items():
        blurs = [ndimage.gaussian_filter(images, radius, axes=(1, 2)) for radius in radii]
        features = np.concatenate(blurs, axis=-1).reshape(masks.size, -1)
        by_fold = np.empty((FOLDS, len(images), CLASSES, HEIGHT, WIDTH))
        for fold in range(FOLDS):
            seen = np.repeat(np.isin(range(len(images)), oof[oof % FOLDS != fold]), HEIGHT * WIDTH)
            probabilities = clone(model).fit(features[seen], masks.ravel()[seen]).predict_proba(features)
            by_fold[fold] = np.moveaxis(probabilities.reshape(*masks.shape, CLASSES), -1, 1)
        np.save(FOLDER / "oof" / f"{name}.npy", by_fold[oof % FOLDS, oof].astype(np.float16))
        np.save(FOLDER / "test" / f"{name}.npy", by_fold[:, test].mean(axis=0).astype(np.float16))
    masks[:, -1] = VOID
    for index, mask in enumerate(masks):
        Image.fromarray(mask).save(
            FOLDER / ("masks" if index in oof else "test_masks") / f"scene_{index:02}.png"
        )


if __name__ == "__main__":
    main()
