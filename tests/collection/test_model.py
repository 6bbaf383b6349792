"""A collection against a plain dictionary, through random sequences of everything that it does."""

import tempfile
from pathlib import Path

import numpy as np
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule

import fewbits as fb
from fewbits.frozen import unit_length

IDS = st.sampled_from(["007", "7", "é", *"abcdefghi"])
LABELS = st.lists(st.sampled_from("xyz"), max_size=2, unique=True).map(tuple)
# Wide enough that a block holds only a few, and of each stored type.
VECTORS = st.builds(
    lambda seed, dtype: (
        (255 * np.random.default_rng(seed).random(1500) ** 4).astype(dtype).astype(np.float32)
    ),
    st.integers(0, 30),
    st.sampled_from([np.uint8, np.uint8, np.float16, np.float32]),
)


class CollectionMachine(RuleBasedStateMachine):
    """Two objects share the file, and either may be the one to act."""

    @initialize(auto_refresh=st.booleans())
    def create(self, auto_refresh):
        self.folder, self.model = tempfile.TemporaryDirectory(), {}
        self.path = Path(self.folder.name, "model.fewbits")
        encoder = fb.OnlineHasher(24, label_bits=8, n_anchors=4, random_state=0)
        self.shop = fb.Collection.create(self.path, encoder, auto_refresh=auto_refresh)
        self.other = fb.Collection.open(self.path, cache_bytes=0)

    def teardown(self):
        if hasattr(self, "folder"):
            self.folder.cleanup()

    @rule(items=st.dictionaries(IDS, st.tuples(VECTORS, LABELS), max_size=6))
    def add(self, items):
        added = self.shop.add(
            list(items), [v for v, _ in items.values()], [each for _, each in items.values()]
        )
        assert added.n_replaced == sum(self.model.pop(item_id, None) is not None for item_id in items)
        self.model |= items

    @rule(ids=st.lists(IDS, max_size=8))
    def delete(self, ids):
        assert self.shop.delete(ids) == sum(self.model.pop(item_id, None) is not None for item_id in ids)

    @rule(action=st.sampled_from(["refresh", "compact", "verify"]))
    def keep_up(self, action):
        getattr(self.shop, action)()

    @rule(reopen=st.booleans())
    def swap(self, reopen):
        self.shop, self.other = self.other, fb.Collection.open(self.path) if reopen else self.shop

    @rule(query=VECTORS, k=st.integers(1, 14), labels=st.none() | LABELS)
    def search(self, query, k, labels):
        ids = [i for i, (_, own) in self.model.items() if labels is None or set(own) & set(labels)]
        vectors = np.array([self.model[i][0] for i in ids], np.float32).reshape(-1, len(query))
        exact = dict(zip(ids, 1 - unit_length(vectors) @ unit_length(query[None])[0], strict=True))
        hits = self.shop.search(query, k, labels=labels)
        np.testing.assert_allclose(hits.distances[0], sorted(exact.values())[:k], atol=1e-5)
        np.testing.assert_allclose(hits.distances[0], [exact[i] for i in hits.ids[0]], atol=1e-5)
        assert hits.labels[0] == [self.model[i][1] for i in hits.ids[0]]
        if ids:
            hamming = np.bitwise_count(self.shop.get(ids).codes ^ self.shop.encoder.encode(query)).sum(axis=1)
            learned = self.shop.search(query, k, labels=labels, rank="learned")
            assert learned.ids[0] == [ids[row] for row in hamming.argsort(kind="stable")[:k]]

    @invariant()
    def holds_what_the_dictionary_holds(self):
        assert len(self.shop) == len(self.model)
        assert list(self.shop) == list(self.model)
        if self.model:
            items = self.shop.get(list(self.model))
            assert items.labels == [labels for _, labels in self.model.values()]
            assert np.array_equal(items.vectors, [vector for vector, _ in self.model.values()])


TestCollectionMachine = CollectionMachine.TestCase
TestCollectionMachine.settings = settings(
    max_examples=15, stateful_step_count=30, deadline=None, derandomize=True, database=None
)
