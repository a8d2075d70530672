"""The old home of `read_all`."""

from .reader import read_all as read_all
