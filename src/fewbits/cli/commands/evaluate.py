"""`fewbits evaluate`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from fewbits.cli.inputs import DataArgument, InputOptions, takes_input
from fewbits.cli.output import JsonOption
from fewbits.cli.reports import ReportOption, check_reports, show_report
from fewbits.cli.results import OverwriteOption


@takes_input
def evaluate(
    data: DataArgument,
    method: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME[:KEY=VALUE,...]",
            help="dsboh, online, lsh, itq, sketchhash, frosh, okh, adapthash, osh, mihash, hcoh, hmoh, "
            "bsodh, all, or your own module:Class. Repeatable.  [default: dsboh and online]",
        ),
    ] = None,
    bits: Annotated[str, typer.Option(metavar="N,N,...", help="Code lengths.")] = "8,16,32,48,64,128",
    queries_per_class: Annotated[int, typer.Option(help="Queries a class, at most half of it.")] = 100,
    stream_rows: Annotated[int, typer.Option(help="Rows of the database to train on.")] = 20_000,
    batch_size: Annotated[int, typer.Option(help="Rows a batch.")] = 2000,
    runs: Annotated[int, typer.Option(help="Runs, each with its own split.")] = 3,
    order: Annotated[str, typer.Option(metavar="shuffled|class", help="The stream's order.")] = "shuffled",
    unseen: Annotated[float, typer.Option(help="The share of the classes never trained on.")] = 0.0,
    checkpoints: Annotated[int, typer.Option(help="Measure mAP at so many points of the stream.")] = 0,
    neighbours: Annotated[int, typer.Option(help="Measure recall of so many true float neighbours.")] = 0,
    shortlist: Annotated[int, typer.Option(help="Look for those neighbours among so many codes.")] = 100,
    trigger: Annotated[
        float | None,
        typer.Option(metavar="THRESHOLD", help="Measure the mutual-information trigger; 0 is MIHash's."),
    ] = None,
    k: Annotated[int, typer.Option("--k", "-k", help="The cut-off of mAP@k.")] = 1000,
    radius: Annotated[int, typer.Option(help="The Hamming radius of precision within a radius.")] = 2,
    convention: Annotated[
        str, typer.Option(metavar="tie-aware|paper", help="Average over ties, or take database order.")
    ] = "tie-aware",
    seed: Annotated[int, typer.Option(help="Seeds the splits and the methods.")] = 0,
    threads: Annotated[int | None, typer.Option(help="Threads for scoring.  [default: all]")] = None,
    resume: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Keep finished trials in this file, and skip those it holds."),
    ] = None,
    report: ReportOption = None,
    overwrite: OverwriteOption = False,
    as_json: JsonOption = False,
    *,
    inputs: InputOptions,
) -> None:
    """Compare hashing methods on labelled data, by the protocol of the DSBOH paper.

    \b
    fewbits evaluate mnist.npz --method dsboh --method dsboh:memory=batch --bits 16,32
    fewbits evaluate mnist.npz --method all --resume mnist.jsonl --report mnist.html
    """
    from fewbits import experiments

    try:
        lengths = [int(length) for length in bits.split(",")]
    except ValueError:
        raise ValueError(f"--bits must be whole numbers with commas between, got {bits!r}") from None
    check_reports(report, [data, inputs.labels, resume], overwrite)
    items = inputs.read_vectors(data)
    sys.path.append(str(Path.cwd()))  # For a module:Class beside the user. Last, so that it shadows nothing.
    result = experiments.evaluate(
        items.vectors,
        items.labels,
        method or None,
        lengths,
        resume=resume,
        n_threads=threads,
        queries_per_class=queries_per_class,
        stream_rows=stream_rows,
        batch_size=batch_size,
        runs=runs,
        order=order,
        unseen=unseen,
        checkpoints=checkpoints,
        neighbours=neighbours,
        shortlist=shortlist,
        trigger=trigger,
        k=k,
        radius=radius,
        convention=convention,
        random_state=seed,
    )
    title = f"Retrieval by label on {data.name}"
    show_report(result.report(title), report, result.to_dict() if as_json else None)
