"""Passes on what a reader skipped or had to assume."""

import os
import sys
import warnings
from types import FrameType


def warn(messages: list[str]) -> None:
    """Blames the first caller outside this package."""
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame is not None and os.path.dirname(frame.f_code.co_filename) == os.path.dirname(__file__):
        frame, level = frame.f_back, level + 1
    for message in messages:
        warnings.warn(message, stacklevel=level)
