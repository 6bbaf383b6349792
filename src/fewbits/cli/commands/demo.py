"""`fewbits demo`."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

from fewbits.cli.output import JsonOption, print_json, print_table

if TYPE_CHECKING:
    from fewbits.collection import Collection

_ARRIVALS = ((0, 1, 2, 3), (4, 5), (6, 7), (8, 9))
_BATCH = 50


def demo(as_json: JsonOption = False) -> None:
    """Stream handwritten digits into a collection, a few classes at a time, and score it as it learns.

    \b
    Example:
      fewbits demo
    """
    import numpy as np
    from sklearn.datasets import load_digits

    from fewbits.collection import Collection

    images, digits = load_digits(return_X_y=True)
    is_query = np.arange(len(digits)) % 5 == 0
    queries, truth = images[is_query], digits[is_query].astype(str)
    if not as_json:
        print(f"Streaming {(~is_query).sum():,} of scikit-learn's handwritten digits in batches of {_BATCH}.")
        print(f"Another {len(queries)} are held out as queries. The collection is a temporary file.")
        print(flush=True)
    stages = []
    with TemporaryDirectory() as folder, Collection.create(Path(folder, "digits.fewbits")) as collection:
        for arrival in _ARRIVALS:
            rows = np.flatnonzero(np.isin(digits, arrival) & ~is_query)
            for batch in np.split(rows, range(_BATCH, len(rows), _BATCH)):
                collection.add([f"digit-{row}" for row in batch], images[batch], digits[batch])
            is_right = np.array(collection.classify(queries).labels) == truth
            stages.append(
                {
                    "new_classes": arrival,
                    "items": len(collection),
                    "accuracy_on_new": is_right[np.isin(digits[is_query], arrival)].mean(),
                    "accuracy_on_all": is_right.mean(),
                }
            )
        collection.refresh()
        rankings = {rank: _precision(collection, queries, truth, rank) for rank in ("cosine", "learned")}
        codes = _score_codes(collection, queries, truth)
    if as_json:
        print_json({"stages": stages, "precision_at_100": rankings, "mean_average_precision": codes})
        return
    print_table(
        ("new classes", "items", "accuracy on them", "accuracy on all ten"),
        [(" ".join(map(str, arrival)), *rest) for arrival, *rest in (stage.values() for stage in stages)],
        "Classifying after each arrival",
    )
    print()
    print_table(("rank", "share with the query's digit"), rankings.items(), "Searching for 100 hits")
    print()
    print_table(("code", "mAP"), codes.items(), "Ranking all the items by Hamming distance")
    print("\nNow try your own data: fewbits add --help")


def _precision(collection: "Collection", queries: Any, truth: Any, rank: Any) -> float:
    hits = collection.search(queries, 100, rank=rank)
    matches = [digit in labels for digit, row in zip(truth, hits.labels, strict=True) for labels in row]
    return sum(matches) / len(matches)


def _score_codes(collection: "Collection", queries: Any, truth: Any) -> dict[str, float]:
    from fewbits.metrics import score_retrieval

    (items,), encoder = collection.batches(), collection.encoder
    assert encoder is not None
    query_codes, cut = encoder.encode(queries), encoder.label_bits // 8
    parts = {
        f"{encoder.label_bits} bits learned from the labels": slice(cut),
        f"{encoder.n_bits - encoder.label_bits} bits of geometry": slice(cut, None),
        f"all {encoder.n_bits} bits": slice(None),
    }
    scores = {
        name: score_retrieval(query_codes[:, part], truth, items.codes[:, part], items.labels)
        for name, part in parts.items()
    }
    return {name: score.mean_average_precision for name, score in scores.items()}
