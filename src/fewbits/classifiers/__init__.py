"""Classifiers that keep their training rows as exemplars."""

from fewbits.classifiers.base import Explanation
from fewbits.classifiers.knec import KNEC
from fewbits.classifiers.knn import KNN
from fewbits.classifiers.lsc import LSC

__all__ = ["KNEC", "KNN", "LSC", "Explanation"]
