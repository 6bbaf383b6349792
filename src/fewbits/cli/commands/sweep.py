"""`fewbits sweep`."""

from typing import Annotated, Any

import typer

from fewbits.cli.inputs import DataArgument, InputOptions, takes_input
from fewbits.cli.output import JsonOption
from fewbits.cli.reports import ReportOption, check_reports, show_report
from fewbits.cli.results import OverwriteOption


def _listed(option: str, text: str, kind: type = str) -> list[Any]:
    try:
        return [kind(entry.strip().lower()) for entry in text.split(",")]
    except ValueError:
        numbers = "whole numbers" if kind is int else "numbers"
        raise ValueError(f"{option} must be {numbers} with commas between, got {text!r}") from None


def _several(help: str) -> Any:
    return typer.Option(metavar="A,B,...", help=help)


@takes_input
def sweep(
    data: DataArgument,
    densities: Annotated[str, _several("Shares of the features to keep.")] = "1,0.5,0.3,0.2,0.1",
    codes: Annotated[str, _several("Any of real, ternary and binary.")] = "real,ternary,binary",
    classifiers: Annotated[str, _several("Any of knec, knn, lsc, lsc-affine and svm.")] = "knec,knn,lsc,svm",
    projections: Annotated[str, _several("Any of none, sparse and gaussian.")] = "none",
    components: Annotated[
        int | None, typer.Option(help="Outputs of a projection.  [default: a quarter of the features]")
    ] = None,
    nonzeros: Annotated[str, _several("Non-zeros a column of the sparse matrix.")] = "1",
    code_densities: Annotated[str, _several("Shares of a projection's outputs to keep.")] = "1",
    draws: Annotated[int, typer.Option(help="Draws of each projection.")] = 5,
    k: Annotated[int, typer.Option("--k", "-k", help="Neighbours for kNEC, kNN and LSC.")] = 5,
    similarity: Annotated[
        str, typer.Option(metavar="cosine|inner|pearson", help="What is nearest.")
    ] = "cosine",
    svm_c: Annotated[float, typer.Option(help="The SVM's penalty.")] = 1.0,
    test_share: Annotated[
        float | None,
        typer.Option(help="Test on this share of each class.  [default: the file's own test rows, or 0.5]"),
    ] = None,
    seed: Annotated[int, typer.Option(help="Seeds the split and the projections.")] = 0,
    threads: Annotated[int | None, typer.Option(help="Threads for the bit kernels.  [default: all]")] = None,
    report: ReportOption = None,
    overwrite: OverwriteOption = False,
    as_json: JsonOption = False,
    *,
    inputs: InputOptions,
) -> None:
    """Compare real, ternary and binary codes on labelled data, by density, classifier and projection.

    \b
    fewbits sweep faces/ --features dct --report faces.html
    fewbits sweep vectors.npz --classifiers knec --projections sparse,gaussian --nonzeros 1,4
    """
    from fewbits import experiments

    settings: dict[str, Any] = {
        "densities": _listed("--densities", densities, float),
        "codes": _listed("--codes", codes),
        "classifiers": _listed("--classifiers", classifiers),
        "projections": _listed("--projections", projections),
        "nonzeros": _listed("--nonzeros", nonzeros, int),
        "code_densities": _listed("--code-densities", code_densities, float),
    }
    check_reports(report, [data, inputs.labels], overwrite)
    items = inputs.read_vectors(data)
    if test_share is not None:
        settings["test_share"] = test_share
    elif items.is_test is not None and 0 < items.is_test.sum() < len(items):
        settings["is_test"] = items.is_test
    result = experiments.sweep(
        items.vectors,
        items.labels,
        n_components=components,
        draws=draws,
        n_neighbors=k,
        similarity=similarity,
        svm_c=svm_c,
        n_threads=threads,
        random_state=seed,
        **settings,
    )
    title = f"Accuracy by code on {data.name}"
    show_report(result.report(title), report, result.to_dict() if as_json else None)
