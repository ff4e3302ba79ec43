"""What routes share."""

from dataclasses import dataclass

from app.library import Library
from app.serving.capacity import Capacity
from app.settings import Settings


@dataclass(frozen=True)
class Service:
    settings: Settings
    library: Library
    capacity: Capacity
