"""The tables and figures of Matsavelas (2019) and Olid (2017), recomputed."""

from bayeszoo.thesis.ledger import entries, recipe
from bayeszoo.thesis.recomputing import reproduce
from bayeszoo.thesis.reproduction import Reproduction

__all__ = ["Reproduction", "entries", "recipe", "reproduce"]
