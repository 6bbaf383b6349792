"""Fitting by running sums for each partition, added in a tree."""

from copy import deepcopy
from typing import Any

import dask
import numpy as np
from dask.delayed import Delayed
from sklearn.base import clone

from fewbits.dask.partitions import Partition, plan_partitions
from fewbits.dask.tasks import compute, reduce_in_tree, shared
from fewbits.hashers import OnlineHasher
from fewbits.hashers.sample import Sample
from fewbits.labels import parse_labels
from fewbits.validation import check_vectors, make_generator

_SAMPLE_ROWS_AN_ANCHOR = 8
_MIN_SAMPLE_ROWS = 4096


def fit(
    encoder: Any,
    X: Any,
    y: Any = None,
    *,
    progress: bool = False,
    storage_options: dict[str, Any] | None = None,
    **options: Any,
) -> Any:
    """A copy of an `OnlineHasher` or a quantizer, fitted on data that only the workers read.

    Parameters
    ----------
    X
        A 2-D Dask array; or the path, on any fsspec filesystem, of a folder of Parquet files, one file or a
        glob. Each block of rows, or each file, is a partition.
    y
        For an array, its labels: a Dask array, or any form that `fit` takes on one machine.
    storage_options
        Passed to fsspec.
    options
        For files, the keywords of `fewbits.io.read`, such as `label_column`.

    A hasher reads the data twice. The first pass draws a sample of every class for its anchors, unless it
    came from `spawn` and has them already.
    """
    if not hasattr(encoder, "merge"):
        raise ValueError(f"a cluster fits an OnlineHasher or a quantizer, whose sums add up; got {encoder!r}")
    template = clone(encoder)
    template._check_parameters()

    def partitions() -> list[Delayed]:
        return plan_partitions(X, y, None, options, storage_options)

    start = shared(template)
    if isinstance(template, OnlineHasher) and template.feature_map is None:
        start = _with_feature_map(template, partitions(), progress)
    sums = [dask.delayed(_learn)(partition, start) for partition in partitions()]
    [fitted] = compute([reduce_in_tree(_merge, sums)], "Learning", progress)
    if fitted is None:
        raise ValueError("there are no rows to learn from")
    return fitted


def _with_feature_map(hasher: OnlineHasher, partitions: list[Delayed], progress: bool) -> Delayed:
    size = max(_SAMPLE_ROWS_AN_ANCHOR * hasher.n_anchors, _MIN_SAMPLE_ROWS)
    # Many partitions each send less, but any one of them could still supply all the anchors.
    share = min(size, max(4 * size // len(partitions), hasher.n_anchors))
    seeds = make_generator(hasher.random_state).integers(1 << 63, size=len(partitions)).tolist()
    samples = [
        dask.delayed(_draw_sample)(partition, share, seed)
        for partition, seed in zip(partitions, seeds, strict=True)
    ]
    spawned = dask.delayed(_spawn)(shared(hasher), reduce_in_tree(_merge_samples, samples, size))
    return shared(compute([spawned], "Sampling", progress)[0])


def _add_rows(sample: Sample | None, vectors: Any, y: Any, keys: Any, size: int) -> Sample:
    sample = sample or Sample.start(vectors.shape[1])
    rows = check_vectors(vectors, sample.rows.shape[1])
    return sample.added(rows, parse_labels(y, len(rows), sample.labels.names), keys, size, size)


def _draw_sample(partition: Partition, size: int, seed: int) -> Sample | None:
    sample, generator = None, np.random.default_rng(seed)
    for _, vectors, y in partition.batches():
        sample = _add_rows(sample, vectors, y, generator.random(len(vectors)), size)
    return sample


def _merge_samples(samples: list[Sample | None], size: int) -> Sample | None:
    merged = None
    for sample in filter(None, samples):
        merged = _add_rows(merged, sample.rows, sample.labels, sample.keys, size)
    return merged


def _spawn(hasher: OnlineHasher, sample: Sample | None) -> OnlineHasher:
    if sample is None:
        raise ValueError("there are no rows to learn from")
    return clone(hasher).partial_fit(sample.rows, sample.labels).spawn(1)[0]


def _learn(partition: Partition, start: Any) -> Any:
    learner = None
    for _, vectors, y in partition.batches():
        learner = (learner or clone(start)).partial_fit(vectors, y)
    return learner


def _merge(learners: list[Any]) -> Any:
    merged = None
    for learner in filter(None, learners):
        # Dask may hand the same input to a task that runs again, so no input is changed.
        merged = deepcopy(learner) if merged is None else merged.merge(learner)
    return merged
