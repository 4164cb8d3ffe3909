"""Tag handwritten digits with five overlapping properties, and save several models' predictions of them."""

from collections import defaultdict

import numpy as np
from make_samples import FOLDER, Split, train_models, write_csv
from sklearn.datasets import load_digits

IMAGES = 600
MODELS = ("boosting", "forest", "forest_seed1", "knn_5", "logistic", "mlp")
TAGS = {"even": [0, 2, 4, 6, 8], "prime": [2, 3, 5, 7], "square": [0, 1, 4, 9], "looped": [0, 6, 8, 9]}


def main() -> None:
    pixels, digits = (values[:IMAGES] for values in load_digits(return_X_y=True))
    ink = pixels.sum(axis=1)
    tags = {name: np.isin(digits, members) for name, members in TAGS.items()}
    tags["bold"] = ink > np.quantile(ink, 0.97)
    # The top half of each image alone, so that the models leave a blend something to do.
    features, split = pixels[:, :32], Split.of("multilabel", digits, test_share=0.25)
    columns = defaultdict(list)
    for present in tags.values():
        for model, trained in train_models("binary", features, present, split):
            columns["oof", model].append(trained.oof)
            columns["test", model].append(trained.test)

    folder, header = FOLDER / "multilabel", ["id", *tags]
    labels = np.column_stack(list(tags.values())).astype(int)
    for side, rows, name in (("oof", split.train, "train.csv"), ("test", split.test, "test_labels.csv")):
        write_csv(folder / name, header, ([row, *labels[row]] for row in rows))
        for model in MODELS:
            cells = np.char.mod("%.5f", np.hstack(columns[side, model]))
            write_csv(folder / side / f"{model}.csv", header, np.column_stack([rows.astype(str), cells]))


if __name__ == "__main__":
    main()
