import pickle

import numpy as np
import pytest
from PIL import Image
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.utils import estimator_checks

from fewbits.features import CNN, DCT, DWT, Text


# scikit-learn's other checks feed tables of numbers, which are neither images nor text.
@pytest.mark.parametrize("extractor", [DCT(), DWT(), CNN(), Text()], ids=repr)
@pytest.mark.parametrize(
    "check",
    [
        "check_estimator_cloneable",
        "check_estimator_repr",
        "check_no_attributes_set_in_init",
        "check_parameters_default_constructible",
        "check_get_params_invariance",
        "check_set_params",
        "check_valid_tag_types",
    ],
)
def test_follows_scikit_learn(extractor, check):
    getattr(estimator_checks, check)(type(extractor).__name__, extractor)


def cosine_basis(n):
    basis = np.cos(np.pi * np.outer(np.arange(n), np.arange(n) + 0.5) / n)
    return basis / np.linalg.norm(basis, axis=1, keepdims=True)


@pytest.mark.parametrize("channels", [(), (3,)])
def test_dct_matches_its_formula(rng, channels):
    images = rng.normal(size=(5, 6, 9, *channels))
    expected = np.einsum("ui,nijc,vj->ncuv", cosine_basis(6), images.reshape(5, 6, 9, -1), cosine_basis(9))
    np.testing.assert_allclose(DCT().fit_transform(images), expected.reshape(5, -1), atol=1e-5)


def test_haar_dwt_is_sums_and_differences():
    assert DWT().fit_transform([[[1, 2], [4, 9]]])[0] == pytest.approx([8, -5, -3, 2])


@pytest.mark.parametrize("extractor", [DWT(), DWT(wavelet="db2", level=2)])
def test_dwt_preserves_inner_products(rng, extractor):
    images = rng.normal(size=(4, 16, 32, 3))
    rows, pixels = extractor.fit_transform(images), images.reshape(4, -1)
    np.testing.assert_allclose(rows @ rows.T, pixels @ pixels.T, atol=0.01)


@pytest.mark.parametrize("extractor", [DCT(), DWT(), DCT(7), DCT((5, 8), color=False)], ids=repr)
def test_arrays_pil_images_and_paths_agree(rng, tmp_path, extractor):
    array = rng.integers(0, 256, (19, 12, 10, 3), np.uint8)
    images = [Image.fromarray(pixels) for pixels in array]
    paths = [tmp_path / f"{number}.png" for number in range(len(array))]
    for image, path in zip(images, paths, strict=True):
        image.save(path)
    expected = clone(extractor).fit_transform(array)
    for inputs in (list(array), images, paths, np.array(paths, str), np.array(paths)[:, None]):
        np.testing.assert_array_equal(clone(extractor).fit_transform(inputs), expected)
    fitted = pickle.loads(pickle.dumps(clone(extractor).fit(paths)))
    for one in (array[0], images[0], paths[0]):
        np.testing.assert_array_equal(fitted.transform(one), expected[:1])
    assert fitted.transform([]).shape == (0, len(fitted.get_feature_names_out()))


def test_mixed_sizes_and_modes_give_rows_of_one_width():
    grey = [Image.new("L", (600, 300), 90), Image.new("RGB", (400, 200), (90, 90, 90)), np.full((5, 7), 90.0)]
    extractor = DCT().fit(grey)
    assert (extractor.freeze().size, extractor.freeze().color) == ((64, 128), True)
    rows = extractor.transform(grey)
    np.testing.assert_allclose(rows, rows[[0, 0, 0]], atol=0.01)
    assert DCT(4, color=False).transform([np.full((9, 9, 3), 0.5)])[0, 0] == pytest.approx(2)


def test_only_an_open_size_or_colour_needs_fitting():
    assert DCT(4, color=False).transform([np.ones((9, 9))]).shape == (1, 16)
    with pytest.raises(NotFittedError):
        DCT(4).transform([np.ones((9, 9))])


@pytest.mark.parametrize(
    ("extractor", "images", "message"),
    [
        (DCT(), np.ones((5, 64)), "reshape flattened rows"),
        (DCT(), np.ones((2, 3, 8, 8)), r"image 0: .* shape \(3, 8, 8\)"),
        (DCT(2, color=False), np.array([1, 1, np.nan])[:, None, None] * np.ones((2, 2)), "image 2: .*NaN"),
        (DCT(), [], "needs an image"),
        (DCT(0), np.ones((1, 8, 8)), "size must be at least 1"),
        (DWT(wavelet="hair"), np.ones((1, 8, 8)), "wavelet must be"),
    ],
)
def test_bad_input_is_named(extractor, images, message):
    with pytest.raises(ValueError, match=message):
        extractor.fit_transform(images)


def test_a_saved_filter_accepts_only_its_like():
    saved = DCT().fit(np.ones((1, 8, 8))).freeze()
    assert all(saved.attach(given) is saved for given in (DCT(), DCT(8), saved))
    for other in (DCT(9), DWT(), DCT().fit(np.ones((1, 9, 9))), Text()):
        with pytest.raises(ValueError, match="does not give the features"):
            saved.attach(other)


def test_fit_transform_reads_an_iterator_once(rng):
    images = list(rng.random((3, 8, 8)))
    np.testing.assert_array_equal(DCT().fit_transform(iter(images)), DCT().fit(images).transform(images))
