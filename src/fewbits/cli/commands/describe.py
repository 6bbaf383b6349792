"""`fewbits info` and `fewbits audit`."""

from dataclasses import asdict
from typing import Annotated

import typer

from fewbits.cli.collections import CollectionArgument, open_collection
from fewbits.cli.output import JsonOption, print_facts, print_json, print_table

_MOST_LABELS = 20


def info(collection: CollectionArgument, as_json: JsonOption = False) -> None:
    """Show what a collection holds and how it is encoded.

    \b
    Example:
      fewbits info shop.fewbits
    """
    with open_collection(collection) as store:
        facts = store.info()
    if as_json:
        print_json(asdict(facts))
        return
    print_facts(
        {
            "Items": facts.n_items,
            "Classes": len(facts.labels),
            "Features": facts.features,
            "Dimensions": facts.n_features,
            "Encoder": facts.encoder,
            "Code": facts.n_bits
            and f"{facts.n_bits:,} {facts.kind} positions, {facts.label_bits} from the labels",
            "Vectors": f"kept as {facts.vector_type}" if facts.keep_vectors else "not kept",
            "Refreshes": facts.n_refreshes,
            "Changes until the next": facts.changes_until_refresh,
            "Deleted, not yet erased": facts.n_deleted,
            "File": f"{facts.file_bytes:,} bytes, format {facts.format_version}",
        }
    )
    if largest := sorted(facts.labels.items(), key=lambda entry: -entry[1]):
        print()
        print_table(("label", "items"), largest[:_MOST_LABELS])
    if len(largest) > _MOST_LABELS:
        print(f"and {len(largest) - _MOST_LABELS:,} more, which --json lists")


def audit(
    collection: CollectionArgument,
    k: Annotated[int, typer.Option("-k", "--k", metavar="N", help="How many hits are compared.")] = 10,
    queries: Annotated[int, typer.Option(metavar="N", help="How many items serve as queries.")] = 1000,
    shortlist: Annotated[int | None, typer.Option(metavar="N", help="The shortlist to try.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Measure what the codes cost on your own data, against exact search of the vectors.

    \b
    Example:
      fewbits audit shop.fewbits
    """
    with open_collection(collection) as store:
        found = store.audit(k=k, n_queries=queries, shortlist=shortlist)
    if as_json:
        print_json(asdict(found))
        return
    rows = [
        (f"Recall@{found.k}", found.recall, 1.0),
        (f"Same-label precision@{found.k}, learned rank", found.learned_precision, found.float_precision),
        ("Accuracy", found.accuracy, found.float_accuracy),
        ("Bytes an item: code", found.code_bytes, found.float_bytes),
        ("Bytes an item: in memory", round(found.memory_bytes), found.float_bytes),
        ("Bytes an item: on disk", round(found.disk_bytes), found.float_bytes),
    ]
    title = f"{found.n_queries:,} of {found.n_items:,} items as queries"
    print_table(("", "collection", "exact floats"), [row for row in rows if row[1] is not None], title)
