"""The closed list of classes that a saved file may name.

A file holds bare class names. It never says which module to import, so classes may move between modules.
"""

from importlib import import_module

_CLASSES = {
    "fewbits.estimator": "_Solution",
    "fewbits.frozen": "Centre Chain FrozenEncoder Linear SideBySide UnitLength",
    "fewbits.growing": "GrowingArray",
    "fewbits.labels": "Labels",
    "fewbits.index": "Index",
    "fewbits.selection": "QuantizerCV",
    "fewbits.baselines.adapthash": "AdaptHash",
    "fewbits.baselines.bsodh": "BSODH",
    "fewbits.baselines.frosh": "FROSH",
    "fewbits.baselines.hcoh": "HCOH",
    "fewbits.baselines.hmoh": "HMOH",
    "fewbits.baselines.itq": "ITQ",
    "fewbits.baselines.lsh": "LSH",
    "fewbits.baselines.mihash": "MIHash",
    "fewbits.baselines.okh": "OKH",
    "fewbits.baselines.osh": "OSH",
    "fewbits.baselines.reservoir": "Reservoir",
    "fewbits.baselines.sketchhash": "SketchHash",
    "fewbits.baselines.trigger": "ReencodingTrigger",
    "fewbits.classifiers.exemplars": "Exemplars",
    "fewbits.classifiers.knec": "KNEC",
    "fewbits.classifiers.knn": "KNN",
    "fewbits.classifiers.lsc": "LSC",
    "fewbits.features.cnn": "FrozenCNN",
    "fewbits.features.estimators": "CNN DCT DWT Text",
    "fewbits.features.filters": "FrozenDCT FrozenDWT",
    "fewbits.features.text": "FrozenText",
    "fewbits.hashers.batches": "Batcher",
    "fewbits.hashers.codebook": "HadamardCodebook",
    "fewbits.hashers.dsboh": "DSBOH DSBOHState",
    "fewbits.hashers.feature_map": "FeatureMap FixedSummary",
    "fewbits.hashers.kernel_features": "KernelFeatures",
    "fewbits.hashers.label_sums": "LabelSums",
    "fewbits.hashers.moments": "RunningMean RunningScatter",
    "fewbits.hashers.online": "OnlineHasher",
    "fewbits.hashers.sample": "Sample",
    "fewbits.hashers.stream": "StreamSummary",
    "fewbits.hashers.vote": "SharpenedVote",
    "fewbits.quantizers.encoder": "Encoder",
    "fewbits.quantizers.magnitude": "BinaryQuantizer Sparsifier TernaryQuantizer",
    "fewbits.quantizers.projection": "SparseProjection",
    "fewbits.quantizers.stages": "KeepBeyond KeepLargest Scatter",
    # The foreign steps that an Encoder takes.
    "sklearn.decomposition": "PCA",
    "sklearn.preprocessing": "Normalizer",
    "sklearn.random_projection": "GaussianRandomProjection",
}

MODULE_OF = {name: module for module, names in _CLASSES.items() for name in names.split()}


def find_class(name: str) -> type:
    """The listed class of that name."""
    if name not in MODULE_OF:
        raise ValueError(f"it names the class {name!r:.80}, which this version of fewbits does not load")
    return getattr(import_module(MODULE_OF[name]), name)


def is_listed(cls: type) -> bool:
    """Whether this very class is on the list. A subclass is not."""
    return cls.__name__ in MODULE_OF and find_class(cls.__name__) is cls
