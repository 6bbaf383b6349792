"""What every baseline owes its users."""

import numpy as np
import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks

import fewbits as fb
from fewbits import baselines
from fewbits.estimator import StreamingEncoder

KINDS = [kind for name in baselines.__all__ if issubclass(kind := getattr(baselines, name), StreamingEncoder)]
UNSUPERVISED = [baselines.LSH, baselines.ITQ, baselines.SketchHash, baselines.FROSH]
SUPERVISED = [kind for kind in KINDS if kind not in UNSUPERVISED]
every_kind = pytest.mark.parametrize("kind", KINDS)


def mean_average_precision(hasher, X, y):
    codes = hasher.encode(X)
    return fb.metrics.score_retrieval(codes[:200], y[:200], codes[200:], y[200:]).mean_average_precision


@pytest.fixture(scope="module")
def long_stream(digits):
    """Long enough to fill a block of every method and leave some rows waiting."""
    rows = np.random.default_rng(0).integers(len(digits[0]), size=4321)
    return digits[0][rows], digits[1][rows]


@parametrize_with_checks([kind(8, random_state=0) for kind in KINDS])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@every_kind
def test_cuts_of_the_stream_change_no_code(kind, long_stream):
    X, y = long_stream
    whole, cut = kind(24, random_state=0).fit(X, y), kind(24, random_state=0)
    for rows in np.split(np.arange(len(X)), [1, 2, 5, 333, 2000, 2001, 4100]):
        cut.partial_fit(X[rows], y[rows]).encode(X[:1])
    np.testing.assert_array_equal(cut.encode(X), whole.encode(X))


@every_kind
def test_a_saved_hasher_goes_on_learning(kind, long_stream, tmp_path):
    X, y = long_stream
    hasher = kind(16, random_state=0).partial_fit(X[:2100], y[:2100])
    fb.save(hasher, tmp_path / "hasher.npz")
    loaded = fb.load(tmp_path / "hasher.npz")
    codes = [copy.partial_fit(X[2100:], y[2100:]).encode(X) for copy in (hasher, loaded)]
    np.testing.assert_array_equal(*codes)


@pytest.mark.parametrize(
    ("name", "least"),
    [
        *{"LSH": 0.4, "ITQ": 0.6, "SketchHash": 0.5, "FROSH": 0.5, "OKH": 0.4, "AdaptHash": 0.45}.items(),
        *{"OSH": 0.75, "MIHash": 0.75, "HCOH": 0.75, "HMOH": 0.85, "BSODH": 0.75}.items(),
    ],
)
@pytest.mark.parametrize("scale", [1e-12, 1, 1e12])
def test_digits_are_retrieved_at_any_scale(name, least, scale, digits):
    X, y = digits[0] * scale, digits[1]
    hasher = getattr(baselines, name)(32, random_state=0).fit(X[200:], y[200:])
    assert mean_average_precision(hasher, X, y) > least


@every_kind
@pytest.mark.parametrize("n_bits", [1, 13, 130])
def test_any_length_from_few_features_and_equal_rows(kind, n_bits, rng):
    for X in (rng.normal(size=(40, 3)), np.ones((40, 3))):
        encoder = kind(n_bits, random_state=0).fit(X, np.arange(40) % 20).freeze()
        assert encoder.n_bits == n_bits
        assert np.isfinite(encoder.stages[-1].weights).all()


@pytest.mark.parametrize("kind", SUPERVISED)
def test_a_row_with_no_label_is_named_and_nothing_is_learned(kind, digits):
    X, y = digits
    hasher = kind(random_state=0).fit(X[:50], y[:50])
    before = hasher.freeze()
    with pytest.raises(ValueError, match="row 1 has"):
        hasher.partial_fit(X[:2], ["new", None])
    assert hasher.freeze() is before
    assert "new" not in hasher.labels_


@pytest.mark.parametrize("kind", SUPERVISED)
def test_several_labels_a_row_are_learned_or_refused(kind, digits):
    X, y = digits
    labels = [[int(digit), "even" if digit % 2 == 0 else "odd"] for digit in y]
    if kind in (baselines.HCOH, baselines.BSODH):
        with pytest.raises(ValueError, match="exactly one label"):
            kind().fit(X, labels)
    else:
        assert mean_average_precision(kind(random_state=0).fit(X, labels), X, y % 2) > 0.55


@pytest.mark.parametrize(
    ("name", "parameter", "value"),
    [
        ("LSH", "n_bits", 0),
        ("ITQ", "n_rounds", -1),
        ("SketchHash", "sketch_size", 33),
        ("SketchHash", "zero_mean", "no"),
        ("FROSH", "block_size", 100),
        ("OKH", "n_models", 5),
        ("AdaptHash", "alpha", 2),
        ("OSH", "loss", "square"),
        ("MIHash", "reservoir_size", 1),
        ("HCOH", "learning_rate", 0),
        ("HMOH", "sharpness", float("nan")),
        ("BSODH", "order", "BBB"),
    ],
)
def test_a_bad_parameter_is_named(name, parameter, value):
    with pytest.raises(ValueError, match=parameter):
        getattr(baselines, name)(**{parameter: value}).fit(np.eye(4), [0, 1, 0, 1])
