import pickle

import numpy as np
import pytest
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from fewbits import KNEC, KNN, LSC, SparseProjection, TernaryQuantizer
from fewbits.features import DCT

REALS = np.random.default_rng(1).normal(0.5, 1, 1000).astype(np.float32).astype(float)
ALPHABETS = {"binary": [0, 1], "signs": [-1, 1], "ternary": [-1, 0, 1], "float": REALS}
SIMILARITIES = ["cosine", "inner", "pearson"]
every_classifier = pytest.mark.parametrize("classifier", [KNEC, KNN, LSC])


def naive_similarities(queries, exemplars, similarity):
    def scaled(rows):
        rows = rows - rows.mean(axis=1, keepdims=True) if similarity == "pearson" else rows
        return (
            rows if similarity == "inner" else rows / np.linalg.norm(rows, axis=1, keepdims=True).clip(1e-300)
        )

    return (scaled(1.0 * queries) @ scaled(1.0 * exemplars).T).round(12)


def nearest(similarities, k, among):
    rows = np.flatnonzero(among)
    return rows[np.argsort(-similarities[rows], kind="stable")[:k]]


def naive_residual(query, exemplars, affine):
    origin = exemplars.mean(axis=0) if affine else 0
    basis, target = (exemplars - origin).T, query - origin
    return np.sum((target - basis @ np.linalg.lstsq(basis, target, rcond=1e-9)[0]) ** 2)


@parametrize_with_checks([KNEC(), KNN(), LSC(), LSC(2, affine=True)])
def test_follows_scikit_learn(estimator, check):
    check(estimator)


@pytest.mark.parametrize("similarity", SIMILARITIES)
@pytest.mark.parametrize("query_storage", ALPHABETS)
@pytest.mark.parametrize("storage", ALPHABETS)
def test_scores_match_the_definitions(rng, storage, query_storage, similarity):
    X, queries = rng.choice(ALPHABETS[storage], (60, 70)), rng.choice(ALPHABETS[query_storage], (8, 70))
    X[1], X[2], queries[0] = X[0], ALPHABETS[storage][0], ALPHABETS[query_storage][0]
    y = np.array([3, 3] + [2, 0, 1] * 19 + [0])
    similarities = naive_similarities(queries, X, similarity)
    chosen = [[nearest(row, 4, y == label) for label in range(4)] for row in similarities]

    knec = KNEC(4, similarity=similarity).fit(X, y)
    assert knec.storage_ == storage
    means = [[row[rows].mean() for rows in groups] for row, groups in zip(similarities, chosen, strict=True)]
    np.testing.assert_allclose(knec.decision_function(queries), means, atol=1e-4)
    if query_storage == "float":  # Rounding decides between exemplars that a constant query finds equal.
        queries, similarities, chosen = queries[1:], similarities[1:], chosen[1:]
    votes = [np.bincount(y[nearest(row, 4, y >= 0)], minlength=4) / 4 for row in similarities]
    np.testing.assert_allclose(KNN(4, similarity=similarity).fit(X, y).predict_proba(queries), votes)
    for affine in (False, True):
        residuals = [
            [naive_residual(query, X[rows], affine) for rows in groups]
            for query, groups in zip(queries, chosen, strict=True)
        ]
        scores = LSC(4, similarity=similarity, affine=affine).fit(X, y).decision_function(queries)
        np.testing.assert_allclose(-scores, residuals, atol=1e-4)


@every_classifier
@pytest.mark.parametrize("similarity", SIMILARITIES)
@pytest.mark.parametrize("storage", ["binary", "signs", "ternary"])
def test_packed_and_float_paths_agree_even_on_ties(rng, classifier, storage, similarity):
    X, queries = np.split(rng.choice(ALPHABETS[storage], (2400, 9)), [2200])
    y = rng.integers(0, 5, len(X))
    packed = classifier(similarity=similarity).fit(X, y)
    floats = classifier(similarity=similarity).fit(2 * X, y)
    assert (packed.storage_, floats.storage_) == (storage, "float")
    np.testing.assert_array_equal(packed.predict(queries), floats.predict(2 * queries))


@pytest.mark.parametrize(("storage", "bits"), [("binary", 1), ("signs", 1), ("ternary", 2), ("float", 32)])
def test_codes_take_their_bits_and_little_more(rng, storage, bits):
    X = rng.choice(ALPHABETS[storage], (1024, 1024))
    assert 1 <= KNEC().fit(X, np.arange(1024) % 2).nbytes_ / (X.size * bits / 8) < 1.05


@every_classifier
@pytest.mark.parametrize("first", ["binary", "signs"])
def test_batches_that_need_more_bits_give_the_same_model(rng, classifier, first):
    batches = [
        rng.choice(ALPHABETS[storage], (20, 13)) for storage in (first, first, "ternary", "float", first)
    ]
    labels, streamed = rng.integers(0, 3, (5, 20)), classifier()
    for count, storage in enumerate([first, first, "ternary", "float", "float"], 1):
        streamed = pickle.loads(pickle.dumps(streamed.partial_fit(batches[count - 1], labels[count - 1])))
        whole = classifier().fit(np.vstack(batches[:count]), labels[:count].ravel())
        assert streamed.storage_ == storage
        np.testing.assert_array_equal(
            streamed.decision_function(batches[2]), whole.decision_function(batches[2])
        )


@every_classifier
def test_a_later_batch_brings_a_new_class(classifier):
    model = classifier(1).partial_fit(np.eye(3)[:2], ["b", "c"]).partial_fit(np.eye(3)[2:], ["a"])
    assert model.classes_.tolist() == ["a", "b", "c"]
    assert model.predict(np.eye(3)).tolist() == ["b", "c", "a"]


@every_classifier
def test_a_class_declared_ahead_is_never_the_answer(classifier):
    model = classifier().partial_fit([[1, 1]], [2], classes=[0, 1, 2])
    assert (model.classes_.tolist(), model.predict([[-1, -1]]).tolist()) == ([0, 1, 2], [2])


@every_classifier
@pytest.mark.parametrize("labels", [[0, -1, "007", "7", 7], [True, False], np.array([2.0, 1.0])])
def test_labels_stay_distinct_and_come_back_as_given(classifier, labels):
    labels = np.array(labels) if isinstance(labels[0], bool) else labels
    X = np.array([[1, 0], [0, 1], [1, 1], [1, -1], [2, 1]])[: len(labels)]
    predicted = classifier(1).fit(X, labels).predict(X)
    assert repr(predicted.tolist()) == repr(np.array(labels, object).tolist())


@pytest.mark.parametrize("names", [["a", "b"], ["b", "a"]])
def test_a_tied_vote_goes_to_the_nearer_class_whatever_its_name(names):
    query, three_away, one_away = np.ones(8), np.repeat([-1, 1], [3, 5]), np.repeat([-1, 1], [1, 7])
    model = KNN(2).fit([three_away, one_away], names)
    assert model.predict([query])[0] == names[1]
    assert model.classes_[int(model.decision_function([query])[0] > 0)] == names[1]


@every_classifier
@pytest.mark.parametrize("names", [["a", "b"], ["b", "a"]])
def test_a_full_tie_goes_to_the_earlier_row(classifier, names):
    assert classifier().fit([[1, 0], [1, 0]], names).predict([[1, 0], [0, 0]]).tolist() == [names[0]] * 2


@pytest.mark.parametrize("classifier", [KNEC, LSC])
def test_a_small_class_is_not_penalised(classifier):
    X = [[1, 1, 1, 0]] + [[1, 1, 0, 0]] * 5
    assert classifier(5).fit(X, ["small"] + ["large"] * 5).predict([[1, 1, 1, 1]])[0] == "small"


@every_classifier
def test_explanations_hold_the_exemplars_behind_each_answer(rng, classifier):
    X, queries, y = rng.normal(size=(30, 12)), rng.normal(size=(20, 12)), rng.choice(list("zyxwvu"), 30)
    model = classifier().fit(X, y)
    for answer, label, row in zip(
        model.explain(queries), model.predict(queries), naive_similarities(queries, X, "cosine"), strict=True
    ):
        voters = nearest(row, 5, y != "")
        expected = voters[y[voters] == label] if classifier is KNN else nearest(row, 5, y == label)
        assert (answer.label, answer.rows.tolist()) == (label, expected.tolist())
        np.testing.assert_allclose(answer.similarities, row[expected], atol=1e-6)


@pytest.mark.parametrize(
    ("similarity", "change"),
    [("cosine", lambda X: X * 1e30), ("cosine", lambda X: X * 1e-30), ("pearson", lambda X: X + 1e4)],
)
def test_scale_and_offset_do_not_cost_precision(rng, similarity, change):
    X, y = rng.normal(size=(40, 50)), np.arange(40) % 3
    plain, changed = (
        KNEC(similarity=similarity).fit(rows, y).decision_function(rows) for rows in (X, change(X))
    )
    np.testing.assert_allclose(changed, plain, atol=0.005)


def test_threads_layout_and_batch_size_do_not_change_answers(rng):
    X, y = rng.integers(-1, 2, (300, 4000)), rng.integers(0, 4, 300)
    expected = LSC(n_threads=1).fit(X, y).decision_function(X)
    model = LSC(n_threads=3).fit(np.asfortranarray(X, np.float16), y)
    np.testing.assert_array_equal(model.decision_function(X.astype(np.int8)), expected)
    np.testing.assert_array_equal(model.decision_function(X[7:8]), expected[7:8])
    with_a_real_row = np.vstack([X, X[:1] / 2])
    np.testing.assert_array_equal(model.decision_function(with_a_real_row)[:-1], expected)
    assert model.predict(X[:0]).shape == (0,)


def test_the_callers_array_is_not_kept():
    X = 2 * np.eye(2, dtype=np.float32)
    model = KNEC().fit(X, [0, 1])
    X[:] = X[::-1].copy()
    assert model.predict(np.eye(2)).tolist() == [0, 1]


@pytest.mark.parametrize(
    ("X", "y", "message"),
    [
        ([[1, 0], [np.inf, 0]], [5, 6], "row 1 has infinity"),
        ([[1, 0], [0.5, 0]], [5, None], "exactly one label a row, but row 1 has 0"),
        ([[1, 0], [0.5, 0]], [5], "labels for 1 rows"),
        ([[1, 0, 0]], [5], "expecting 2 features"),
    ],
)
def test_a_refused_batch_changes_nothing(X, y, message):
    model = KNEC().fit(np.eye(2), [0, 1])
    with pytest.raises(ValueError, match=message):
        model.partial_fit(X, y)
    assert (model.classes_.tolist(), len(model.exemplars_), model.storage_) == ([0, 1], 2, "binary")


@pytest.mark.parametrize("options", [{"n_neighbors": 0}, {"n_neighbors": -1}, {"similarity": "euclidean"}])
def test_bad_parameters_are_named(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        KNEC(**options).fit(np.eye(2), [0, 1])


def test_the_whole_pipeline_works_in_a_grid_search(digits):
    model = make_pipeline(DCT(), SparseProjection(48, random_state=0), TernaryQuantizer(), KNEC())
    search = GridSearchCV(model, {"ternaryquantizer__density": [0.02, 0.5], "dct__size": [None, 12]}, cv=3)
    search.fit(digits[0][:600].reshape(-1, 8, 8), digits[1][:600])
    assert search.best_params_["ternaryquantizer__density"] == 0.5
    assert search.best_score_ > 0.8


@pytest.mark.parametrize("y", [np.array([5, 2**63 + 5], np.uint64), [5, 2**63 + 5], [-1, 2**63 + 5]])
def test_large_labels_come_back_exactly(y):
    assert KNEC().fit(np.eye(2), y).predict(np.eye(2)).tolist() == list(map(int, y))
