import dataclasses
import inspect
import os
import pkgutil
from importlib import import_module

import numpy as np
import pytest
from sklearn.base import BaseEstimator, clone
from sklearn.decomposition import PCA
from sklearn.preprocessing import Normalizer, StandardScaler
from sklearn.random_projection import GaussianRandomProjection

import fewbits as fb
from fewbits.features.extractor import FrozenExtractor
from fewbits.frozen import Stage
from fewbits.persistence import from_bytes, to_bytes
from fewbits.persistence.classes import MODULE_OF, find_class, is_listed


def concrete_classes(*bases):
    """Every class of fewbits under these bases that is neither abstract nor private."""
    for module in pkgutil.walk_packages(fb.__path__, "fewbits."):
        if not module.name.startswith(("fewbits.__main__", "fewbits.cli", "fewbits.dask")):
            for name, cls in inspect.getmembers(import_module(module.name), inspect.isclass):
                own = cls.__module__ == module.name and not name.startswith("_")
                if own and issubclass(cls, bases) and not inspect.isabstract(cls):
                    yield cls


def estimators():
    for cls in concrete_classes(BaseEstimator):
        if cls is not fb.Encoder and not cls.__module__.startswith("fewbits.features"):
            small = {"n_bits": 12, "n_components": 12, "label_bits": 6, "n_anchors": 30, "random_state": 0}
            parameters = inspect.signature(cls).parameters
            if is_listed(cls) or not cls.__subclasses__():
                yield cls(**{name: value for name, value in small.items() if name in parameters})
    yield fb.Encoder(fb.SparseProjection(40, random_state=0), fb.TernaryQuantizer(density=0.3))
    yield fb.Encoder(Normalizer(), PCA(10), GaussianRandomProjection(9, random_state=0), fb.BinaryQuantizer())


def test_the_closed_list_has_every_stage_extractor_and_estimator():
    leaves = [
        cls for cls in concrete_classes(Stage, FrozenExtractor, BaseEstimator) if not cls.__subclasses__()
    ]
    assert len(leaves) > 30
    assert [cls for cls in leaves if not is_listed(cls)] == []
    assert [name for name in MODULE_OF if find_class(name).__name__ != name] == []


@pytest.mark.parametrize("estimator", list(estimators()), ids=lambda estimator: type(estimator).__name__)
def test_learning_goes_on_after_loading(estimator, digits, tmp_path):
    X, y = digits[0][:400] - 4, digits[1][:400].astype(str)
    answer = "predict" if hasattr(estimator, "predict") else "transform"
    assert repr(from_bytes(to_bytes(estimator), "unfitted")) == repr(estimator)
    original = clone(estimator).fit(X[:300], y[:300])
    fb.save(original, tmp_path / "model.npz")
    loaded = fb.load(tmp_path / "model.npz")
    assert np.array_equal(getattr(loaded, answer)(X), getattr(original, answer)(X))
    if hasattr(original, "encode"):
        assert np.array_equal(from_bytes(to_bytes(original.freeze()), "frozen").encode(X), original.encode(X))
    if hasattr(original, "partial_fit"):
        results = [
            getattr(each.partial_fit(X[300:], ["new", *y[301:]]), answer)(X) for each in (original, loaded)
        ]
        assert np.array_equal(*results)


def test_a_classifier_of_packed_codes(digits):
    codes, y = fb.TernaryQuantizer().fit_transform(digits[0][:200]), digits[1][:200]
    original = fb.KNEC().fit(codes, y)
    loaded = from_bytes(to_bytes(original), "knec")
    assert loaded.storage_ == "ternary"
    assert np.array_equal(loaded.decision_function(codes), original.decision_function(codes))


@pytest.mark.parametrize("extractor", [fb.features.DCT(), fb.features.DWT(level=1)], ids=repr)
def test_extractors(extractor, rng):
    images = rng.random((3, 8, 6))
    fitted = from_bytes(to_bytes(extractor), "unfitted").fit(images)
    for each in (fitted, fitted.freeze()):
        assert np.array_equal(
            from_bytes(to_bytes(each), "fitted").transform(images), fitted.transform(images)
        )


def test_plain_values_keep_their_types():
    values = [
        None,
        True,
        2**100,
        -np.inf,
        "é\udcff",
        (1, [2]),
        {1: "a", "1": {2}},
        np.float32(0.1),
        np.str_("a"),
    ]
    assert repr(from_bytes(to_bytes(values), "values")) == repr(values)
    arrays = [np.array(["a", 1], object), np.array(["ab"]), np.ones((0, 3)), np.arange(6).reshape(2, 3).T]
    assert repr(from_bytes(to_bytes(arrays), "arrays")) == repr(arrays)


@pytest.mark.parametrize("generator", [np.random.default_rng(1), np.random.RandomState(1)], ids=type)
def test_random_streams_go_on_where_they_were(generator):
    generator.normal()
    assert (
        from_bytes(to_bytes(generator), "generator").normal(size=3).tolist()
        == generator.normal(size=3).tolist()
    )


def test_what_cannot_be_saved_is_named_and_the_old_file_stays(tmp_path):
    class OnlineHasher(fb.OnlineHasher):
        pass

    fb.save(fb.DSBOH(), path := tmp_path / "model.npz")
    for foreign in (StandardScaler(), OnlineHasher(), fb.Encoder(lambda: None)):
        with pytest.raises(ValueError, match=r"(StandardScaler|OnlineHasher|function) cannot be saved"):
            fb.save(foreign, path)
    assert list(tmp_path.iterdir()) == [path]
    assert isinstance(fb.load(path), fb.DSBOH)


def test_numpy_can_open_the_file_and_a_frozen_encoder_stays_frozen(tmp_path, digits):
    fb.save(fb.BinaryQuantizer().fit(digits[0]).freeze(), tmp_path / "model.npz")
    with np.load(tmp_path / "model.npz") as archive:
        np.testing.assert_allclose(archive["0"], digits[0].mean(axis=0), rtol=1e-6)
    stage = fb.load(tmp_path / "model.npz").stages[0]
    assert not stage.mean.flags.writeable
    with pytest.raises(dataclasses.FrozenInstanceError):
        stage.mean = None


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_save_does_not_put_a_file_in_the_place_of_a_pipe(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with pytest.raises(OSError, match="not an ordinary file"):
        fb.save(fb.KNEC(), pipe)
    assert pipe.is_fifo()
