"""Maps and masks under the names, values and folders that data sets and training scripts give them."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from scipy.special import softmax

from tests.tasks.test_segmentation import MODELS, assert_holds, first, ingest, save, save_each, scenes

MAPS, MASKS = scenes()
BINARY_MAPS, BINARY_MASKS = scenes(classes=2)
COLOURED = np.arange(7 * 9 * 3, dtype=np.uint8).reshape(7, 9, 3)
PALETTE = np.array([[128, 0, 0], [0, 0, 0], [0, 128, 64], [224, 224, 192]], np.uint8)


def save_images(pattern, images, **fields):
    for index, image in enumerate(images):
        save(pattern.format(i=index, clip=index // 4, frame=index % 4, **fields), image)


def save_maps(pattern="oof/{model}/im{i}.npy", maps=MAPS, change=lambda image: image):
    for model, images in maps.items():
        save_images(pattern, map(change, images), model=model)


def refusal(corestack, *options):
    return " ".join(
        corestack("oof", "oof", "--labels", "masks", "-o", "x.zarr", *options, status=2).err.split()
    )


@pytest.mark.parametrize(
    ("maps", "masks"),
    [
        ("{model}/image_{i}.npy", "mask_{i}.png"),
        ("{model}/{model}_im{i}.npy", "im{i}.png"),
        ("{model}/pred{i}.npy", "{i:04}.png"),
        ("{model}/case_{i}_0000.npy", "case_{i}.png"),
        ("{model}/im{i}.npy", "im{i}/mask.png"),
        ("{model}/clip{clip}/{frame}.npy", "clip{clip}/{frame}.png"),
    ],
)
def test_images_find_their_masks(corestack, maps, masks):
    save_maps(f"oof/{maps}")
    save_images(f"masks/{masks}", MASKS)
    assert_holds(ingest(corestack), MAPS, MASKS)


def test_the_images_of_another_split_are_not_matched(corestack):
    save_maps("oof/{model}/val_{i}.npy")
    save_images("masks/train_{i}.png", MASKS)
    assert "lacks 12 of the 12 images" in refusal(corestack)


def test_numbered_models_are_not_taken_for_numbered_images(corestack):
    for index, images in enumerate(MAPS.values()):
        save(f"oof/model_{index}.npy", images)
    save_images("masks/img_{i}.png", MASKS)
    assert ingest(corestack).models == ("model_0", "model_1", "model_2")


@pytest.mark.parametrize(("mask", "companion"), [("_mask", ""), ("_gtFine_labelIds", "_gtFine_color")])
def test_pictures_beside_the_masks_are_skipped(corestack, mask, companion):
    save_maps()
    save_each(f"masks/im{{}}{mask}.png", MASKS)
    save_each(f"masks/im{{}}{companion}.png", [COLOURED] * 12)
    assert_holds(ingest(corestack), MAPS, MASKS)


def test_a_depth_of_one_is_dropped_and_a_volume_refused(corestack):
    save_each("masks/im{}.png", MASKS)
    save_maps(change=lambda image: first(image)[:, None])
    assert_holds(ingest(corestack), MAPS, MASKS)
    save_maps(change=lambda image: first(image)[:, None].repeat(2, axis=1))
    assert "save a volume as its slices" in refusal(corestack)


@pytest.mark.parametrize("values", [(0, 128, 255), (0, 1, 4), (0, 65535)])
def test_as_many_values_as_classes_are_the_classes(corestack, values):
    maps, masks = (MAPS, MASKS) if len(values) == 3 else (BINARY_MAPS, BINARY_MASKS)
    save_maps(maps=maps)
    save_each("masks/im{}.png", np.array(values, np.uint16)[np.array(masks)])
    pool = ingest(corestack)
    assert_holds(pool, maps, masks)
    assert pool.classes == tuple(map(str, values))


@pytest.mark.parametrize(("maps", "white"), [(BINARY_MAPS, 6), (MAPS, 12)], ids=["two codings", "one class"])
def test_a_white_foreground_is_not_taken_for_void(corestack, maps, white):
    save_maps(maps=maps)
    save_each("masks/im{}.png", [mask * (255 if i < white else 1) for i, mask in enumerate(BINARY_MASKS)])
    assert "holds the value 255" in refusal(corestack)


@pytest.mark.parametrize("start", [0, 1])
def test_the_maps_show_where_masks_of_neither_end_count_from(corestack, start):
    save_maps()
    labels = [np.where(mask == 2 * start, -1, mask.astype(int)) for mask in MASKS]
    save_each("masks/im{}.png", [np.where(each < 0, 0, each + start).astype(np.uint8) for each in labels])
    assert_holds(ingest(corestack, "--ignore-label", 0), MAPS, labels)


MASK_FORMS = {
    "rgb.png": lambda mask: PALETTE[mask],
    "rgba.png": lambda mask: np.dstack([PALETTE[mask], np.where(mask == 1, 0, 255).astype(np.uint8)]),
    "colours_first.npy": lambda mask: first(PALETTE[mask]).astype(float),
    "grey_thrice.npy": lambda mask: np.dstack([mask] * 3),
    "one_hot.npy": lambda mask: np.eye(3, dtype=bool)[mask],
    "one_hot_first.npy": lambda mask: first(np.eye(3)[mask]),
    "no_first_channel.npy": lambda mask: np.eye(3)[mask][..., 1:],
    "no_last_channel.npy": lambda mask: np.eye(3)[mask][..., :2],
}


@pytest.mark.parametrize("form", MASK_FORMS)
def test_colour_and_one_hot_masks(corestack, form):
    save_maps()
    save_each(f"masks/im{{}}{Path(form).suffix}", map(MASK_FORMS[form], MASKS))
    assert_holds(ingest(corestack), MAPS, MASKS)


def test_a_one_hot_stack_with_more_classes_than_lines(corestack):
    maps, masks = scenes(classes=10)
    save_maps(maps=maps)
    save("masks.npy", np.eye(10, dtype=np.uint8)[np.array(masks)])
    assert_holds(ingest(corestack, labels="masks.npy"), maps, masks)


@pytest.mark.parametrize(
    ("suffix", "codes", "advice"),
    [(".png", PALETTE, f"--ignore-label {0xE0E0C0}"), (".npy", np.eye(4, 3), "--ignore-label=-1")],
)
def test_pixels_of_no_class_are_refused_with_advice_that_works(corestack, suffix, codes, advice):
    labels = np.array(MASKS, int)
    labels[:, 0] = -1
    save_maps()
    save_each(f"masks/im{{}}{suffix}", codes[labels])
    assert advice in refusal(corestack)
    assert_holds(ingest(corestack, *advice.split()), MAPS, labels)


def test_a_void_colour_along_the_edges_of_a_class_is_named(corestack):
    labels, chances = np.array(MASKS, int), np.mean(list(MAPS.values()), axis=0)[..., 0]
    labels[(labels == 0) & (chances > 0.5) & (chances < 0.75)] = -1
    save_maps()
    save_each("masks/im{}.png", PALETTE[labels])
    assert f"--ignore-label {0xE0E0C0}" in refusal(corestack)


def test_a_void_colour_is_not_taken_for_a_class_that_the_masks_lack(corestack):
    labels = np.array(MASKS, int)
    labels[:, 0] = -1
    save_maps(change=lambda image: np.dstack([0.99 * image, np.full(image.shape[:2], 0.01)]))
    save_each("masks/im{}.png", PALETTE[labels])
    assert "the colour #e0e0c0" in refusal(corestack)


@pytest.mark.parametrize(
    ("suffix", "change", "cause"),
    [
        (".png", lambda mask: PALETTE[mask[::-1, ::-1]], "predict no class of its own"),
        (".png", lambda mask: 255 * np.dstack([mask * 0] * 3 + [mask > 0]), "only in being transparent"),
        (".npy", lambda mask: np.dstack([mask > 0, mask > 1, mask < 1]), "several channels are set"),
        (".npy", lambda mask: np.eye(5)[mask], "one-hot with 5 channels"),
    ],
)
def test_masks_that_do_not_give_each_pixel_a_class_are_refused(corestack, suffix, change, cause):
    save_maps()
    save_each(f"masks/im{{}}{suffix}", map(change, MASKS))
    assert cause in refusal(corestack)


def test_an_option_that_was_given_is_not_advised(corestack):
    save_maps("oof/{model}/im{i}.npz", change=lambda image: {"probs": image, "logits": np.log(image)})
    save_each("masks/im{}.png", [*MASKS[:11], MASKS[11] * 0 + 7])
    assert "--pred-col names 0 of them" in refusal(corestack, "--pred-col", "softmax")
    message = refusal(corestack, "--pred-col", "probs", "--ignore-label", 255)
    assert "holds the value 7" in message
    assert "--ignore-label" not in message


@pytest.mark.parametrize("labels", ["masks", "masks.npz"])
def test_binary_arrays_are_known_for_maps_by_their_masks(corestack, labels):
    foreground = {model: 255 * np.array(images)[..., 1] for model, images in BINARY_MAPS.items()}
    for model, stack in foreground.items():
        save(f"oof/{model}.npy", stack)
    save_each("masks/im{}.npy", BINARY_MASKS)
    save("masks.npz", {"arr_0": BINARY_MASKS})
    assert_holds(ingest(corestack, labels=labels), BINARY_MAPS, BINARY_MASKS)


def test_class_numbers_as_floats_are_refused(corestack):
    save_maps(change=lambda image: image.argmax(axis=2).astype(np.float32))
    save_each("masks/im{}.png", BINARY_MASKS)
    assert "holds class numbers" in refusal(corestack)


def test_eight_bit_maps_are_known_by_an_object_in_any_image(corestack):
    masks = np.zeros((12, 7, 9), np.uint8)
    masks[2] = BINARY_MASKS[2]
    chances = {model: (200 * masks + 3 + index).astype(np.uint8) for index, model in enumerate(MODELS)}
    save_maps("oof/{model}/im{i}.png", chances)
    save_each("masks/im{}.png", masks)
    maps = {model: np.stack([255 - own, own], axis=3) / 255 for model, own in chances.items()}
    assert_holds(ingest(corestack), maps, masks)


def test_eight_bits_of_many_classes_are_not_logits(corestack):
    rng = np.random.default_rng(0)
    logits = rng.normal(size=(4, 7, 9, 150)) * rng.uniform(0.5, 6, (4, 7, 9, 1))
    cut = (255 * softmax(logits, axis=3)).astype(np.uint8)
    save("oof/unet.npy", cut)
    save("masks.npy", logits.argmax(axis=3))
    found = ingest(corestack, labels="masks.npy").predictions.read([0], slice(0, 252))
    np.testing.assert_allclose(found.reshape(cut.shape), cut / cut.sum(axis=3, keepdims=True), atol=1e-6)


def test_archives_for_each_fold_are_joined_by_their_ids(corestack):
    save_each("masks/im{}.png", MASKS)
    ids = [f"im{index}" for index in range(12)]
    for model, images in MAPS.items():
        for fold in range(3):
            save(f"oof/{model}_fold{fold}.npz", {"probs": images[fold::3], "ids": ids[fold::3]})
    pool = ingest(corestack)
    assert_holds(pool, MAPS, MASKS)
    assert pool.folds.tolist() == [0, 1, 2] * 4
    save("oof/fcn_fold3.npz", {"probs": MAPS["fcn"][:2], "ids": ids[:2]})
    assert "the folds of 'fcn' predict the same" in corestack("oof", "oof", "--labels", "masks", status=2).err


def test_new_maps_by_clip_or_by_fold_give_masks_of_the_same_values(corestack):
    values = np.array([0, 128, 255], np.uint8)
    save_maps(maps={"unet": MAPS["unet"]})
    save_each("masks/im{}.png", values[np.array(MASKS)])
    ingest(corestack)
    corestack("fit", "preds.zarr", "--recipe", "prototype")
    corestack("blend", "preds.fit.zarr")
    save_maps("clips/{model}/clip{clip}/{frame}.npy", {"unet": np.mean(list(MAPS.values()), axis=0)})
    for fold, images in enumerate(MAPS.values()):
        save(f"folds/unet_fold{fold}.npy", images)
    corestack("predict", "preds.blend.zarr", "clips", "-o", "found")
    corestack("predict", "preds.blend.zarr", "folds", "-o", "found.npy")
    found = [np.asarray(Image.open(path)) for path in sorted(Path("found").glob("clip?_?.png"))]
    np.testing.assert_array_equal(found, values[np.load("found.npy").argmax(axis=3)])


def test_new_whole_numbers_are_not_read_on_a_scale_that_they_cannot_have(corestack):
    chances = np.array(BINARY_MAPS["unet"])[..., 1]
    save("oof/unet.npy", (65535 * chances).astype(np.uint16))
    save_each("masks/im{}.png", BINARY_MASKS)
    ingest(corestack)
    corestack("fit", "preds.zarr", "--recipe", "prototype")
    corestack("blend", "preds.fit.zarr")
    corestack("predict", "preds.blend.zarr", "oof", "-o", "expected.npy")
    save("test/unet.npy", np.round(255 * chances).astype(np.uint8))
    corestack("predict", "preds.blend.zarr", "test", "-o", "found.npy")
    np.testing.assert_allclose(np.load("found.npy"), np.load("expected.npy"), atol=0.05)
    save("test/unet.npy", chances > 0.5)
    assert "only 0 and 1" in corestack("predict", "preds.blend.zarr", "test", "-o", "x.npy", status=2).err
