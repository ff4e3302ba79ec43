"""Where models live by default. Light to import, so that commands can parse their options at once."""

from pathlib import Path

import platformdirs

BUNDLED_MODELS = Path(__file__).parent / "bundled"


def default_models_dir() -> Path:
    return platformdirs.user_data_path("gsm") / "models"


def default_cache_dir() -> Path:
    return platformdirs.user_cache_path("gsm")
