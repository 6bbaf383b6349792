import faiss
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from fewbits import codes


@pytest.mark.parametrize("n_bits", [1, 7, 8, 9, 130])
def test_packing_round_trips(rng, n_bits):
    values = rng.integers(-1, 2, size=(5, n_bits))
    assert_array_equal(codes.pack(values), np.packbits(values > 0, axis=1))
    assert_array_equal(codes.unpack(codes.pack(values), n_bits), np.where(values > 0, 1, -1))
    assert_array_equal(codes.unpack(codes.pack(values, "ternary"), n_bits), values)


def test_conversion_matches_what_faiss_packs(rng):
    vectors = rng.standard_normal((6, 13)).astype(np.float32)
    theirs = faiss.IndexLSH(13, 13, False).sa_encode(vectors)
    assert_array_equal(codes.from_faiss(theirs), codes.pack(vectors))
    assert_array_equal(codes.to_faiss(codes.pack(vectors)), theirs)


def test_signed_bytes_are_the_packed_bytes_less_128():
    packed, signed = np.arange(256, dtype=np.uint8)[None], np.arange(-128, 128, dtype=np.int8)[None]
    assert_array_equal(codes.from_signed_bytes(signed), packed)
    assert_array_equal(codes.to_signed_bytes(packed), signed)
    with pytest.raises(ValueError, match="must be int8"):
        codes.from_signed_bytes(packed)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ([[1, 2], [3, np.nan]], "row 1 has NaN in column 1"),
        ([[np.inf, 2]], "row 0 has infinity"),
        ([[1e300, 2]], "past float32"),
        ([[1, 2], [3]], "all of one length"),
        ([["a", "b"]], "real numbers"),
    ],
)
def test_bad_values_name_their_cause(values, message):
    with pytest.raises(ValueError, match=message):
        codes.pack(values)
