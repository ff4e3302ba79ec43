"""Progress bars, shown on a terminal whenever the builder's log is."""

import logging
from collections.abc import Iterable
from typing import TypeVar

from tqdm import tqdm

_Item = TypeVar("_Item")

log = logging.getLogger(__name__)


def progress(items: Iterable[_Item], description: str) -> Iterable[_Item]:
    log.info("%s", description)
    return tqdm(items, leave=False, disable=None if log.isEnabledFor(logging.INFO) else True)
