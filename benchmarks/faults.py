"""Kill a collection's writer at random moments and flip random bytes of its file. Any wrong answer raises."""

import argparse
import itertools
import multiprocessing
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import fewbits as fb
from fewbits.cli.output import print_table

N_IDS, N_FEATURES, PAGE_BYTES = 600, 48, 4096

Model = dict[str, tuple[tuple[str, ...], list[float]]]


def plan(step: int) -> tuple[str, list[str], np.ndarray, list[str]]:
    """The write that the writer makes at this step, with its ids, vectors and labels."""
    generator = np.random.default_rng(step)
    action = generator.choice(["add", "delete", "refresh", "compact"], p=[0.6, 0.2, 0.1, 0.1])
    numbers = generator.choice(N_IDS, generator.integers(1, 200), replace=False)
    vectors = generator.standard_normal((len(numbers), N_FEATURES), np.float32)
    return str(action), [f"item-{n}" for n in numbers], vectors, [f"class-{n % 5}" for n in numbers]


def write(shop: fb.Collection, step: int) -> None:
    action, ids, vectors, labels = plan(step)
    arguments = {"add": (ids, vectors, labels), "delete": (ids,)}.get(action, ())
    getattr(shop, action)(*arguments)


def after(model: Model, step: int) -> Model:
    """What a plain dictionary would hold after that step."""
    action, ids, vectors, labels = plan(step)
    if action == "add":
        return model | {
            i: ((label,), row) for i, label, row in zip(ids, labels, vectors.tolist(), strict=True)
        }
    gone = set(ids) if action == "delete" else set()
    return {i: item for i, item in model.items() if i not in gone}


def contents(path: Path) -> Model:
    """What the file holds, once it is verified and its codes are seen to come from its encoder."""
    with fb.Collection.open(path) as shop:
        shop.verify()
        model = {}
        for items in shop.batches(vectors=True):
            # A value at zero may round to either side in a batch of another size.
            if np.bitwise_count(items.codes ^ shop.encoder.encode(items.vectors)).sum() > 4:
                raise AssertionError("the codes come from another encoder")
            model.update(zip(items.ids, zip(items.labels, items.vectors.tolist(), strict=True), strict=True))
        return model


def start(path: Path, n_steps: int) -> Model:
    """A new collection after some steps. Its encoder is small, so that most of a step is spent writing."""
    model: Model = {}
    with fb.Collection.create(path, fb.OnlineHasher(64, label_bits=16, n_anchors=16, random_state=0)) as shop:
        for step in range(n_steps):
            write(shop, step)
            model = after(model, step)
    return model


def _write_forever(path: Path, first_step: int, acknowledge: Callable[[int], None]) -> None:
    shop = fb.Collection.open(path)
    acknowledge(first_step)
    for step in itertools.count(first_step):
        write(shop, step)
        acknowledge(step + 1)


def kill_writers(path: Path, n_kills: int, seed: int = 0) -> Counter[str]:
    generator, counts, step = np.random.default_rng(seed), Counter[str](), 8
    model = start(path, step)
    contents(path)  # Compiles the kernels that each writer inherits.
    context = multiprocessing.get_context("fork")
    for _ in range(n_kills):
        acknowledgements, sender = context.Pipe(duplex=False)
        writer = context.Process(target=_write_forever, args=(path, step, sender.send))
        writer.start()
        sender.close()
        finished, began = acknowledgements.recv(), time.perf_counter()
        finished = acknowledgements.recv()  # One whole write sets the time scale, under any load.
        time.sleep(generator.uniform(0, 2) * (time.perf_counter() - began))
        writer.kill()
        writer.join()
        if writer.exitcode != -9:
            raise AssertionError(f"the writer failed by itself, with status {writer.exitcode}")
        with acknowledgements, suppress(EOFError):
            while True:
                finished = acknowledgements.recv()
        counts[f"killed in {plan(finished)[0]}"] += 1
        counts["kills that left a journal"] += Path(f"{path}-journal").exists()
        counts["acknowledged writes kept"] += finished - step
        for done in range(step, finished):
            model = after(model, done)
        found, step = contents(path), finished + 1
        if found != model and found != after(model, finished):
            raise AssertionError(
                f"after a kill in step {finished}, the file has neither its start nor its end"
            )
        model = found
    return counts


def _questions(ids: list[str]) -> list[Callable[[fb.Collection], Any]]:
    queries = np.random.default_rng(0).standard_normal((8, N_FEATURES))

    def plain(result: Any) -> list[Any]:
        return [each.tolist() if isinstance(each, np.ndarray) else each for each in vars(result).values()]

    return [
        len,
        lambda shop: plain(shop.search(queries, shortlist=20)),
        lambda shop: plain(shop.search(queries, labels="class-1")),
        lambda shop: plain(shop.search(queries, rank="learned")),
        lambda shop: plain(shop.classify(queries)),
        lambda shop: plain(shop.get(ids[::40])),
        lambda shop: shop.info().labels,
        lambda shop: shop.add([ids[0], "new"], queries[:2]).n_replaced,
        lambda shop: plain(shop.get([*ids, "new"]))[:2],
    ]


def _outcome(path: Path, ask: Callable[[], Any]) -> tuple[bool, Any]:
    try:
        return True, ask()
    except (ValueError, OSError) as error:
        if path.name not in str(error):
            raise AssertionError("the error does not name the file") from error
        return False, None


def flip_bytes(path: Path, n_flips: int, seed: int = 0) -> Counter[str]:
    """Half of the flips land anywhere. The others aim at SQLite's own records, which it does not checksum."""
    generator, counts = np.random.default_rng(seed), Counter[str]()
    questions = _questions(list(start(path, 12)))
    whole = path.read_bytes()
    right = [ask(fb.Collection.open(path)) for ask in questions]
    for number in range(n_flips):
        position = int(generator.integers(len(whole)))
        if number % 4 == 1:
            position = position // PAGE_BYTES * PAGE_BYTES + int(generator.integers(16))
        elif number % 4 == 3:
            position = int(generator.choice([0, 1, 2]) * PAGE_BYTES + generator.integers(-120, 120)) % len(
                whole
            )
        damaged = bytearray(whole)
        damaged[position] ^= int(generator.integers(1, 256))
        path.write_bytes(damaged)
        opened, shop = _outcome(path, partial(fb.Collection.open, path))
        verified = opened and _outcome(path, shop.verify)[0]
        outcomes = [_outcome(path, partial(ask, shop)) for ask in questions] if opened else []
        if any(
            answered and answer != expected
            for (answered, answer), expected in zip(outcomes, right, strict=False)
        ):
            raise AssertionError(f"a wrong answer after a flip of byte {position}")
        if verified and not all(answered for answered, _ in outcomes):
            raise AssertionError(f"verify missed the flip of byte {position}")
        counts["flips in bytes that nothing reads" if verified else "flips reported"] += 1
    return counts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--flips", type=int, default=50)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        counts = kill_writers(Path(folder, "killed.fewbits"), options.kills, options.seed)
        counts += flip_bytes(Path(folder, "flipped.fewbits"), options.flips, options.seed)
    title = f"{options.kills} kills and {options.flips} flips: nothing lost, and no wrong answer"
    print_table(["what", "count"], sorted(counts.items()), title)


if __name__ == "__main__":
    main()
