"""The tables and figures of Matsavelas (2019) and Olid (2017), recomputed."""

from bayeszoo.thesis.catalog import entries, recipe
from bayeszoo.thesis.reproduction import Reproduction
from bayeszoo.thesis.running import reproduce

__all__ = ["Reproduction", "entries", "recipe", "reproduce"]
