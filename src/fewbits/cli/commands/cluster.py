"""`fewbits cluster`: fit, encode, search, classify and score on Dask."""

import logging
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import fewbits
from fewbits.cli import results
from fewbits.cli.collections import takes_queries
from fewbits.cli.inputs import InputOptions
from fewbits.cli.output import JsonOption, counted, print_facts, print_json, print_note, printable

if TYPE_CHECKING:
    from fewbits.io import Items

SourceArgument = Annotated[
    str, typer.Argument(metavar="DATA", help="A folder of Parquet files, one file or a glob; local or a URL.")
]
ShardsArgument = Annotated[
    str, typer.Argument(metavar="SHARDS", help="The folder of shards; local or a URL.")
]
QueriesArgument = Annotated[
    Path, typer.Argument(metavar="QUERIES", help="A file of vectors on this machine.")
]
EncoderArgument = Annotated[Path, typer.Argument(metavar="ENCODER.npz", help="The saved encoder.")]
SchedulerOption = Annotated[str | None, typer.Option(metavar="ADDRESS", help="A running Dask scheduler.")]
WorkersOption = Annotated[
    int | None, typer.Option(metavar="N", min=1, help="Start this many worker processes on this machine.")
]


def _end_on_interrupt() -> None:
    """Ctrl-C reaches local workers too. They should end at once, not finish a task and print a traceback."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


@contextmanager
def _naming_dead_workers() -> Iterator[None]:
    from distributed import KilledWorker

    try:
        yield
    except KilledWorker as error:
        raise OSError(
            "Dask gave up on a task whose workers kept dying, most often for want of memory: give each "
            "worker more, or raise distributed.scheduler.allowed-failures on preemptible machines"
        ) from error


@contextmanager
def _connected(scheduler: str | None, workers: int | None) -> Iterator[Any]:
    """Connect to the cluster, and yield `fewbits.dask`."""
    if (scheduler is None) == (workers is None):
        raise ValueError("pass either --scheduler ADDRESS or --workers N")
    from fewbits import dask  # isort: skip  # It names the extra if Dask is missing.
    from distributed import Client

    if scheduler:
        with Client(scheduler), _naming_dead_workers():
            yield dask
        return
    # A Dask scheduler runs whatever reaches it, so ours listens on loopback alone, as does its status page.
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": logging.CRITICAL}
    with Client(n_workers=workers, threads_per_worker=1, **local) as client, _naming_dead_workers():
        client.run(_end_on_interrupt)
        yield dask


def _read_queries(path: Path, inputs: InputOptions) -> "Items":
    from fewbits.io.items import concatenate

    reading = fewbits.io.read_batches(path, **inputs.for_reader)
    for note in reading.notes:
        print_note(note)
    return concatenate(list(reading))


@takes_queries
def fit(
    data: SourceArgument,
    saved: EncoderArgument,
    encoder: Annotated[
        str,
        typer.Option(
            metavar="NAME", help="online, ternary or binary, with settings as in online:label_bits=32."
        ),
    ] = "online",
    bits: Annotated[int | None, typer.Option(metavar="N", help="The hasher's code length.")] = None,
    scheduler: SchedulerOption = None,
    workers: WorkersOption = None,
    overwrite: results.OverwriteOption = False,
    as_json: JsonOption = False,
    *,
    inputs: InputOptions,
) -> None:
    """Fit an encoder on Parquet files, and save it.

    \b
    Example:
      fewbits cluster fit items/ encoder.npz --label-column kind --workers 4
    """
    from fewbits.cli.encoders import build_encoder

    results.check_output(saved, [Path(data), inputs.labels], overwrite, ".npz")
    model = build_encoder(encoder, bits)
    with _connected(scheduler, workers) as cluster:
        fitted = cluster.fit(model, data, progress=True, **inputs.for_reader)
    frozen = fitted.freeze()
    fewbits.save(frozen, saved)
    if as_json:
        print_json({"n_bits": frozen.n_bits, "kind": frozen.kind, "classes": len(fitted.labels_)})
    else:
        classes = counted(len(fitted.labels_), "class", "classes")
        print(
            printable(f"Wrote {saved}: {frozen.kind} codes of {frozen.n_bits} bits, learned from {classes}.")
        )


@takes_queries
def encode(
    data: SourceArgument,
    saved: EncoderArgument,
    shards: ShardsArgument,
    scheduler: SchedulerOption = None,
    workers: WorkersOption = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace finished shards.")] = False,
    as_json: JsonOption = False,
    *,
    inputs: InputOptions,
) -> None:
    """Encode Parquet files into a folder of shards. If it is interrupted, run it again.

    \b
    Example:
      fewbits cluster encode items/ encoder.npz shards/ --label-column kind --workers 4
    """
    encoder = fewbits.load(saved)
    with _connected(scheduler, workers) as cluster:
        n_items = cluster.encode(
            encoder, data, shards, overwrite=overwrite, progress=True, **inputs.for_reader
        )
    if as_json:
        print_json({"items": n_items})
    else:
        print(printable(f"Encoded {counted(n_items, 'item')} into {shards}."))


@takes_queries
def search(
    shards: ShardsArgument,
    queries: QueriesArgument,
    k: results.HitsOption = 10,
    label: results.FilterOption = None,
    metric: Annotated[str, typer.Option(metavar="hamming|cosine", help="The codes' distance.")] = "hamming",
    scheduler: SchedulerOption = None,
    workers: WorkersOption = None,
    output: results.OutputOption = None,
    overwrite: results.OverwriteOption = False,
    as_json: JsonOption = False,
    *,
    inputs: InputOptions,
) -> None:
    """Find the items whose codes are nearest to each query's.

    \b
    Example:
      fewbits cluster search shards/ queries.npy -k 5 --workers 4
    """
    results.check_output(output, [queries, inputs.labels], overwrite)
    items = _read_queries(queries, inputs)
    with _connected(scheduler, workers) as cluster, cluster.Shards(shards, metric=metric) as opened:
        hits = opened.search(items.vectors, k, labels=label or None)
    results.show_hits(list(results.hit_records(items, hits)), output, overwrite, as_json)


@takes_queries
def classify(
    shards: ShardsArgument,
    queries: QueriesArgument,
    scheduler: SchedulerOption = None,
    workers: WorkersOption = None,
    output: results.OutputOption = None,
    overwrite: results.OverwriteOption = False,
    as_json: JsonOption = False,
    *,
    inputs: InputOptions,
) -> None:
    """Give each query a label by kNEC. If the queries have labels, report the accuracy too.

    \b
    Example:
      fewbits cluster classify shards/ queries.parquet --workers 4
    """
    results.check_output(output, [queries, inputs.labels], overwrite)
    items = _read_queries(queries, inputs)
    with _connected(scheduler, workers) as cluster, cluster.Shards(shards) as opened:
        answers = opened.classify(items.vectors)
    results.show_answers(list(results.answer_records(items, answers)), output, overwrite, as_json)


@takes_queries
def score(
    shards: ShardsArgument,
    queries: QueriesArgument,
    k: Annotated[int, typer.Option("-k", "--k", metavar="N", min=1, help="The depth of mAP@k.")] = 1000,
    radius: Annotated[int, typer.Option(metavar="N", min=0, help="The radius for precision.")] = 2,
    scheduler: SchedulerOption = None,
    workers: WorkersOption = None,
    as_json: JsonOption = False,
    *,
    inputs: InputOptions,
) -> None:
    """Score the ranking of all the items for labelled queries.

    \b
    Example:
      fewbits cluster score shards/ queries.parquet --label-column kind --workers 4
    """
    items = _read_queries(queries, inputs)
    if items.labels is None:
        raise ValueError(f"{queries} has no labels; pass --label-column, or --labels for a second file")
    with _connected(scheduler, workers) as cluster, cluster.Shards(shards) as opened:
        scores = opened.score(items.vectors, items.labels, k=k, radius=radius)
    if as_json:
        print_json(vars(scores))
        return
    print_facts(
        {
            "mAP": scores.mean_average_precision,
            f"mAP@{k}": scores.mean_average_precision_at_k,
            f"precision within radius {radius}": scores.precision_within_radius,
            "precision@10": scores.precision_at[10],
            "area under the curve": scores.area_under_curve,
            "queries with no relevant item": scores.n_dropped,
        }
    )
