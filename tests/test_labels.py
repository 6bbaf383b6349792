import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from fewbits.labels import parse_labels

INDICATORS = np.array([[0, 1, 1], [0, 0, 0], [1, 0, 0]])


@pytest.mark.parametrize(
    ("y", "expected"),
    [
        ([0, -1, "007", "7", 7], [(0,), (-1,), ("007",), ("7",), (7,)]),
        ([None, [], {"b", "a"}, ("a", "a")], [(), (), ("a", "b"), ("a",)]),
        (np.array([2.0, np.nan]), [(2,), ()]),
        (np.array(["b", "a", "b"]), [("b",), ("a",), ("b",)]),
        (pd.Series(["b", None], index=[5, 3]), [("b",), ()]),
        (pd.Series(["b", None], dtype="string"), [("b",), ()]),
        (INDICATORS, [(1, 2), (), (0,)]),
        (sparse.csr_array(INDICATORS), [(1, 2), (), (0,)]),
        (pd.Series([2**53 + 1, None], dtype="Int64"), [(2**53 + 1,), ()]),
        (pd.DataFrame(INDICATORS, columns=["a", 7, "c"]), [(7, "c"), (), ("a",)]),
        (None, [(), ()]),
    ],
)
def test_every_form_of_labels(y, expected):
    assert parse_labels(y, len(expected)).tuples() == expected


def test_known_labels_keep_their_numbers():
    labels = parse_labels(np.array([9, 4, 9, 1]), 4, known=(4, "x"))
    assert (labels.names, labels.classes.tolist()) == ((4, "x", 9, 1), [2, 0, 2, 3])


def test_rows_can_be_chosen_and_parsed_again():
    chosen = parse_labels([["a", "b"], None, "c"], 3)[np.array([2, 1, 0])]
    assert parse_labels(chosen, 3, known=("b",)).tuples() == [("c",), (), ("a", "b")]


@pytest.mark.parametrize(
    ("y", "message"),
    [
        ([1, 0.5], "row 1"),
        ("ab", "one entry a row"),
        (np.array([[0], [1]]), "1-D array"),
        (np.array([[0, 2], [1, 0]]), "indicator matrix"),
        (pd.DataFrame(np.eye(2), columns=["a", "a"]), "one label of its own"),
        ([1, 2, 3], "labels for 3 rows, but 2"),
    ],
)
def test_bad_labels_name_their_cause(y, message):
    with pytest.raises(ValueError, match=message):
        parse_labels(y, 2)
