import shutil
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from scipy.special import softmax
from sklearn import metrics

from corestack_cli.core.images import IMAGE_SIZES
from corestack_cli.core.pool import Pool
from corestack_cli.formats.scratch import Scratch
from corestack_cli.inputs.maps.opening import open_arrays
from corestack_cli.reporting.overlap import overlap
from corestack_cli.storage.pools import load_pool
from corestack_cli.storage.store import open_store
from corestack_cli.tasks.rows.fit_sample import ROWS_AN_IMAGE, pixel_weights
from tests.support import SAMPLES, read_manifest, run_corestack

SAMPLE = SAMPLES / "segmentation"
MODELS = ("fcn", "psp", "unet")
SAME_SIZES = [(7, 9)] * 12
MIXED_SIZES = [(7, 9), (11, 5), (3, 20), (8, 8)] * 3


def scenes(sizes=SAME_SIZES, classes=3, seed=0):
    """`({model: [(H, W, C) probabilities]}, [(H, W) masks])`."""
    rng = np.random.default_rng(seed)
    signals = [2 * rng.normal(size=(*size, classes)) for size in sizes]
    masks = [(signal + rng.gumbel(size=signal.shape)).argmax(axis=2).astype(np.uint8) for signal in signals]
    maps = {name: [softmax(s + rng.normal(size=s.shape), axis=2) for s in signals] for name in MODELS}
    return maps, masks


def save(path, array):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    if str(path).endswith(".png"):
        Image.fromarray(array).save(path)
    elif isinstance(array, dict):
        np.savez_compressed(path, **array)
    else:
        np.save(path, array)


def save_each(pattern, arrays):
    for index, array in enumerate(arrays):
        save(pattern.format(index), array)


def first(image):
    return np.ascontiguousarray(np.moveaxis(image, -1, 0))


def ingest(corestack, *options, labels="masks"):
    corestack("oof", "oof", "--labels", labels, "-o", "preds.zarr", *options)
    return load_pool(open_store("preds.zarr"))


def assert_holds(pool, maps, masks, tolerance=1e-5):
    assert (pool.task, pool.models) == ("segmentation", MODELS)
    assert pool.extras[IMAGE_SIZES].tolist() == [list(mask.shape) for mask in masks]
    expected = [
        np.concatenate([image.reshape(-1, image.shape[2]) for image in maps[name]]) for name in MODELS
    ]
    np.testing.assert_allclose(
        pool.predictions.read(range(3), slice(0, pool.n_rows)), expected, atol=tolerance
    )
    np.testing.assert_array_equal(pool.labels[0 : pool.n_rows], np.concatenate([m.ravel() for m in masks]))


@pytest.fixture(autouse=True)
def _blocks_that_cut_images(request, monkeypatch):
    if "sample" not in request.fixturenames:
        monkeypatch.setattr(Pool, "block_rows", property(lambda pool: min(200, pool.n_rows)))


STACK_FORMS = {
    "channels last": lambda name, images: save(f"oof/{name}.npy", np.stack(images)),
    "logits first": lambda name, images: save(f"oof/oof_{name}.npy", np.log([first(i) for i in images]) + 3),
    "fortran order": lambda name, images: save(f"oof/{name}.npy", np.asfortranarray(images)),
    "a folder a model": lambda name, images: save(f"oof/{name}/logits.npy", np.log(images)),
    "archive with ids": lambda name, images: save(
        f"oof/{name}.npz",
        {
            "probs": np.roll(images, MODELS.index(name), 0),
            "ids": np.roll([f"im{i}.jpg" for i in range(12)], MODELS.index(name)),
        },
    ),
}
IMAGE_FORMS = {
    "channels last": lambda name, images: save_each(f"oof/{name}/im{{}}.npy", images),
    "batches of one": lambda name, images: save_each(
        f"oof/{name}/im{{}}.npy", [first(i)[None] for i in images]
    ),
    "own suffixes": lambda name, images: save_each(f"oof/{name}/im{{}}_{name}_prob.npy", images),
    "archives": lambda name, images: save_each(
        f"oof/{name}/im{{}}.npz", [{"softmax": first(i)} for i in images]
    ),
    "a key an image": lambda name, images: save(
        f"oof/{name}.npz", {f"im{i}": m for i, m in enumerate(images)}
    ),
    "subfolders": lambda name, images: [
        save(f"oof/{name}/city{i % 2}/im{i}.npy", m) for i, m in enumerate(images)
    ],
}


@pytest.mark.parametrize(
    ("sizes", "form"),
    [
        *(pytest.param(SAME_SIZES, form, id=f"stack, {name}") for name, form in STACK_FORMS.items()),
        *(pytest.param(MIXED_SIZES, form, id=f"images, {name}") for name, form in IMAGE_FORMS.items()),
    ],
)
def test_every_form_of_maps_gives_the_same_pool(corestack, sizes, form):
    maps, masks = scenes(sizes)
    for name, images in maps.items():
        form(name, images)
    save_each("masks/im{}_mask.png", masks)
    pool = ingest(corestack)
    assert_holds(pool, maps, masks)


def test_one_archive_may_hold_every_model_and_the_masks(corestack):
    maps, masks = scenes()
    save("all.npz", {**maps, "masks": masks})
    corestack("oof", "all.npz", "--labels", "all.npz", "-o", "preds.zarr")
    assert_holds(load_pool(open_store("preds.zarr")), maps, masks)


def test_large_images_are_read_in_strips_of_any_axis_order(corestack):
    maps, masks = scenes([(40, 31)] * 2)
    for name, images in maps.items():
        save(f"oof/{name}.npy", images if name == "fcn" else [first(image) for image in images])
    save("oof/masks.npy", np.array(masks, np.float32)[:, None])
    assert_holds(ingest(corestack, labels="oof/masks.npy"), maps, masks)


def test_opening_a_stack_reads_none_of_it(tmp_path):
    save(tmp_path / "unet.npy", np.zeros((4, 256, 256, 8), np.float32))
    tracemalloc.start()
    open_arrays(str(tmp_path / "unet.npy"), Scratch())
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak_bytes < 2**20


def test_the_sums_tell_the_axes_of_a_cube_apart_and_logits_are_refused(corestack):
    maps, masks = scenes([(4, 4)] * 30, classes=4)
    for name, images in maps.items():
        save(f"oof/{name}.npy", images if name == "fcn" else [first(image) for image in images])
    save("masks.npy", masks)
    assert_holds(ingest(corestack, labels="masks.npy"), maps, masks)
    save("oof/fcn.npy", 5 * np.log(maps["fcn"]))
    assert "first or last" in corestack("oof", "oof", "--labels", "masks.npy", "-o", "x.zarr", status=2).err


def test_binary_maps_of_any_kind_mix(corestack):
    maps, masks = scenes(classes=2)
    save_each("oof/fcn/im{}.png", [np.round(255 * image[..., 1]).astype(np.uint8) for image in maps["fcn"]])
    save_each("oof/psp/im{}.npy", [np.log(image[..., 1] / image[..., 0])[None] for image in maps["psp"]])
    save_each("oof/unet/im{}.npy", maps["unet"])
    save_each("masks/im{}.png", [255 * mask for mask in masks])
    pool = ingest(corestack)
    assert_holds(pool, maps, masks, tolerance=0.5 / 255)
    assert pool.classes == ("0", "255")


@pytest.mark.parametrize("masks_file", ["masks.npy", "masks"])
def test_binary_stacks_are_not_taken_for_images(corestack, masks_file):
    maps, masks = scenes(classes=2)
    for name, images in maps.items():
        save(f"oof/{name}.npy", np.array(images)[..., 1])
    save("masks.npy", np.array(masks, bool))
    save_each("masks/{}.png", np.array(masks, bool))
    assert_holds(ingest(corestack, labels=masks_file), maps, masks)


@pytest.fixture
def files():
    maps, masks = scenes(MIXED_SIZES)
    for name, images in maps.items():
        save_each(f"oof/{name}/im{{}}.npy", images)
    save_each("masks/im{}.png", masks)
    return maps, masks


@pytest.mark.parametrize(
    ("start", "void", "options"), [(0, 255, ()), (0, 3, ("--ignore-label", 3)), (1, 0, ("--ignore-label", 0))]
)
def test_void_pixels_have_no_label(corestack, files, start, void, options):
    maps, masks = files
    labels = [np.where(np.eye(*mask.shape, dtype=bool), -1, mask.astype(int)) for mask in masks]
    save_each("masks/im{}.png", [np.where(each < 0, void, each + start).astype(np.uint8) for each in labels])
    pool = ingest(corestack, *options)
    assert_holds(pool, maps, labels)
    assert pool.classes == tuple(str(start + index) for index in range(3))


def test_palette_masks_give_their_indices_and_spare_masks_are_left(corestack, files):
    for index, mask in enumerate([*files[1], files[1][0]]):
        image = Image.fromarray(mask)
        image.putpalette([0, 0, 0, 128, 0, 0, 0, 128, 0])
        image.save(f"masks/im{index}.png")
    assert_holds(ingest(corestack), *files)


def test_folds_groups_and_weights_are_joined_by_image(corestack, files):
    lines = [f"scans/im{i}.jpg,p{i // 2},{i // 4},{i + 1}" for i in reversed(range(12))]
    Path("folds.csv").write_text("\n".join(["image,patient,fold,w", *lines]))
    pool = ingest(corestack, "--folds", "folds.csv", "--group-col", "patient", "--weight-col", "w")
    assert pool.folds.tolist() == [i // 4 for i in range(12)]
    assert pool.groups.tolist() == [i // 2 for i in range(12)]
    assert pool.weights.tolist() == list(range(1, 13))


def test_fold_folders_name_the_folds(corestack):
    maps, masks = scenes()
    for name, images in maps.items():
        for index, image in enumerate(images):
            save(f"oof/fold{index % 3}/{name}/im{index}.npy", image)
    save_each("masks/im{}.png", masks)
    pool = ingest(corestack)
    assert_holds(pool, maps, masks)
    assert pool.folds.tolist() == [0, 1, 2] * 4


def with_nan(image):
    image[2, 1, 0] = np.nan
    return image


MISTAKES = {
    "lacks 1 of the 12 images, such as 'im3'": lambda maps, masks: Path("oof/psp/im3.npy").unlink(),
    "masks lacks 1 of the 12 images": lambda maps, masks: Path("masks/im3.png").unlink(),
    "but the image is 8 × 8 pixels": lambda maps, masks: save("oof/psp/im3.npy", maps["psp"][3][::2, ::2]),
    "NaN or infinity, first at line 2, column 1": lambda maps, _: save(
        "oof/psp/im3.npy", with_nan(maps["psp"][3])
    ),
    "does not hold probabilities throughout": lambda maps, _: save("oof/psp/im2.npy", np.log(maps["psp"][2])),
    "--ignore-label 7": lambda maps, masks: save("masks/im3.png", masks[3] * 0 + 7),
    "colours up to": lambda maps, masks: save("masks/im3.png", (255 * maps["psp"][3]).astype(np.uint8)),
    "not a readable PNG": lambda maps, masks: Path("masks/im3.png").write_bytes(b"\x89PNG\r\n\x1a\n cut"),
    "holds class numbers": lambda maps, masks: save_each("oof/psp/im{}.npy", masks),
    "has 4 classes, and other models have 3": lambda *_: save_each(
        "oof/psp/im{}.npy", scenes(MIXED_SIZES, 4)[0]["psp"]
    ),
    "--align": lambda maps, masks: save_each("oof/psp/im{}.npy", [image[..., ::-1] for image in maps["psp"]]),
    "which is ignored": lambda maps, masks: save_each("masks/im{}.png", [mask * 0 + 255 for mask in masks]),
}


@pytest.mark.parametrize("message", MISTAKES)
def test_mistakes_are_refused_with_their_cause(corestack, files, message):
    MISTAKES[message](*files)
    refused = corestack("oof", "oof", "--labels", "masks", "-o", "preds.zarr", status=2)
    assert message in " ".join(refused.err.split())
    assert not Path("preds.zarr").exists()


def test_a_stack_in_another_order_is_refused(corestack):
    maps, masks = scenes([(12, 12)] * 12)
    for name, images in maps.items():
        save(f"oof/{name}.npy", images[::-1] if name == "psp" else images)
    save("masks.npy", masks)
    assert "psp" in corestack("oof", "oof", "--labels", "masks.npy", "-o", "preds.zarr", status=2).err


@pytest.mark.parametrize("form", ["stacks", "keys", "files"])
def test_new_binary_maps_are_read_in_any_layout(corestack, form):
    maps, masks = scenes(classes=2)
    foreground = {name: np.array(images)[..., 1] for name, images in maps.items()}
    for name, stack in foreground.items():
        save(f"oof/{name}.npy", stack)
    save("masks.npy", masks)
    ingest(corestack, labels="masks.npy")
    corestack("fit", "preds.zarr", "--recipe", "prototype")
    corestack("blend", "preds.fit.zarr")
    corestack("predict", "preds.blend.zarr", "preds.zarr", "-o", "expected.npy")
    for name, stack in foreground.items():
        if form == "stacks":
            save(f"test/{name}/output.npy", stack)
        elif form == "keys":
            save("test/all.npz", foreground)
        else:
            save_each(f"test/{name}/{{}}.npy", stack[:, None])
    corestack("predict", "preds.blend.zarr", "test", "-o", "found.npy")
    np.testing.assert_allclose(np.load("found.npy"), np.load("expected.npy"), atol=1e-6)


def test_priors_count_images_and_not_pixels():
    for pixels, worth in [(10, 10), (10 * ROWS_AN_IMAGE, ROWS_AN_IMAGE), (50 * ROWS_AN_IMAGE, ROWS_AN_IMAGE)]:
        weights = pixel_weights(np.ones(6 * pixels), np.repeat(np.arange(6) * 2, pixels))
        assert weights.sum() == pytest.approx(6 * worth)


def test_images_of_differing_size_come_back_under_their_names(corestack, files):
    save_each("masks/im{}.png", [mask + 1 for mask in files[1]])
    ingest(corestack)
    corestack("fit", "preds.zarr", "--recipe", "prototype")
    corestack("blend", "preds.fit.zarr")
    new, _ = scenes(MIXED_SIZES[::-1], seed=1)
    for name, images in new.items():
        save_each(f"test/{name}/new{{}}.npy", images)
        for fold, sign in enumerate((1, -1)):
            swings = [sign * image.min(axis=2, keepdims=True) * np.array([1, -1, 0]) for image in images]
            save_each(f"folds/{name}/fold{fold}/new{{}}.npy", map(np.add, images, swings))
    corestack("predict", "preds.blend.zarr", "test", "-o", "maps.npz")
    corestack("predict", "preds.blend.zarr", "test", "-o", "predicted")
    corestack("predict", "preds.blend.zarr", "folds", "-o", "averaged", "--write", "probabilities")
    for index, mean in enumerate(map(sum, zip(*new.values(), strict=True))):
        blended = np.load("maps.npz")[f"new{index}"]
        assert np.abs(blended - mean / 3).mean() < 0.1
        np.testing.assert_array_equal(Image.open(f"predicted/new{index}.png"), blended.argmax(axis=2) + 1)
        np.testing.assert_allclose(np.load(f"averaged/new{index}.npy"), blended, atol=1e-4)
    assert "differ in size" in corestack("predict", "preds.blend.zarr", "test", "-o", "x.npy", status=2).err

    for name, images in new.items():
        save(f"one/{name}/only.npy", images[0])
        save(f"keys/{name}.npz", {"../up": images[0], "b": images[1]})
    corestack("predict", "preds.blend.zarr", "one", "-o", "one.npy")
    np.testing.assert_allclose(np.load("one.npy"), [np.load("maps.npz")["new0"]], atol=1e-5)
    assert "'../up'" in corestack("predict", "preds.blend.zarr", "keys", "-o", "unsafe", status=2).err
    shutil.rmtree("test/psp")
    assert "maps of psp" in corestack("predict", "preds.blend.zarr", "test", "-o", "x.npz", status=2).err


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    folder = tmp_path_factory.mktemp("segmentation")
    run_corestack("oof", SAMPLE / "oof", "--labels", SAMPLE / "masks", "-o", folder / "preds.zarr")
    run_corestack("oof", SAMPLE / "test", "--labels", SAMPLE / "test_masks", "-o", folder / "test.zarr")
    return folder


@pytest.mark.parametrize(("recipe", "metric"), [("auto", "miou"), ("paper", "log_loss")])
def test_the_report_agrees_with_scikit_learn(corestack, sample, recipe, metric):
    corestack("prune", sample / "preds.zarr", "--recipe", recipe, "--metric", metric, "-o", "a.pruned.zarr")
    corestack("fit", "a.pruned.zarr")
    corestack("blend", "a.fit.zarr")
    corestack("predict", "a.blend.zarr", SAMPLE / "test", "-o", "maps.npy")
    corestack("predict", "a.blend.zarr", sample / "test.zarr", "-o", "masks.npy", "--write", "labels")
    report = corestack("report", "a.blend.zarr", "--test", sample / "test.zarr", "--json").json

    truth = np.stack([Image.open(path) for path in sorted((SAMPLE / "test_masks").iterdir())])
    assert np.load("maps.npy").shape == (*truth.shape, 3)
    known = truth != 255
    truth, maps, masks = truth[known], np.load("maps.npy")[known], np.load("masks.npy")[known]
    scores = report["methods"]["blend"]
    assert scores["miou"] == pytest.approx(metrics.jaccard_score(truth, masks, average="macro"), abs=1e-5)
    assert scores["dice"] == pytest.approx(metrics.f1_score(truth, masks, average="macro"), abs=1e-5)
    assert scores["accuracy"] == pytest.approx(metrics.accuracy_score(truth, masks), abs=1e-5)
    assert scores["log_loss"] == pytest.approx(metrics.log_loss(truth, maps), abs=1e-5)
    by_class = [row["blend"] for row in report["tables"]["class_iou"]["rows"].values()]
    assert by_class == pytest.approx(metrics.jaccard_score(truth, masks, average=None), abs=1e-5)
    assert recipe == "paper" or scores["miou"] > report["methods"]["best_single"]["miou"]
    assert read_manifest("a.blend.yaml")["oof"]["ignore_label"] == 255


def test_images_of_the_same_names_overlap_only_if_their_masks_are_alike(corestack):
    def pool(name, seed, corrected=False):
        maps, masks = scenes(seed=seed)
        masks[0][0, 0] = (masks[0][0, 0] + corrected) % 3
        for model, images in maps.items():
            save_each(f"oof/{model}/im{{}}.npy", images)
        save_each("masks/im{}.npy", masks)
        corestack("oof", "oof", "--labels", "masks", "-o", name)
        return load_pool(open_store(name))

    fitted_on = pool("first.zarr", seed=0)
    assert overlap(pool("again.zarr", seed=0, corrected=True), fitted_on).first.tolist() == list(range(12))
    assert overlap(pool("other.zarr", seed=1), fitted_on) is None
