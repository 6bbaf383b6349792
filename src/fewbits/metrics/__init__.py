"""Retrieval scores for codes, computed from per-distance counts."""

from fewbits.metrics.counts import DistanceCounts, count_by_distance
from fewbits.metrics.scores import RetrievalScores, score_counts, score_retrieval

__all__ = ["DistanceCounts", "RetrievalScores", "count_by_distance", "score_counts", "score_retrieval"]
