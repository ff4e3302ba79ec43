"""Folders of models: where they are, what they hold, and replacing a store all-or-nothing."""

import fcntl
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import platformdirs

from model_store.errors import StoreError

BUNDLED_MODELS = Path(__file__).parent / "bundled"

# Names go into URLs, headers and file names unescaped.
_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,47}")
_SUFFIX = ".zarr"
_REPLACED_SUFFIX = ".zarr.replaced"


def default_models_dir() -> Path:
    return platformdirs.user_data_path("gsm") / "models"


def default_cache_dir() -> Path:
    return platformdirs.user_cache_path("gsm")


def model_name(path: Path) -> str:
    name = path.name.removesuffix(_REPLACED_SUFFIX).removesuffix(_SUFFIX)
    check_name(name)
    return name


def find_stores(models_dir: Path) -> dict[str, Path]:
    """The stores in a folder, by model name."""
    # A write that was killed between its two renames leaves the previous model under its set-aside name.
    return {
        path.name.removesuffix(suffix): path
        for suffix in (_REPLACED_SUFFIX, _SUFFIX)
        for path in sorted(models_dir.glob(f"[!.]*{suffix}"))
    }


@contextmanager
def folder_lock(models_dir: Path, *, exclusive: bool) -> Iterator[None]:
    """Writers hold it alone; a reader that shares it never sees a store half swapped."""
    descriptor = os.open(models_dir, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX if exclusive else fcntl.LOCK_SH)
        yield
    finally:
        os.close(descriptor)


@contextmanager
def publishing(models_dir: Path, name: str) -> Iterator[Path]:
    """A path to build a store at, which takes the place of `<name>.zarr` if the block ends well."""
    check_name(name)
    path, replaced = models_dir / f"{name}{_SUFFIX}", models_dir / f"{name}{_REPLACED_SUFFIX}"
    staging = models_dir / ".staging" / path.name
    try:
        models_dir.mkdir(parents=True, exist_ok=True)
        with folder_lock(models_dir, exclusive=True):
            shutil.rmtree(staging.parent, ignore_errors=True)
            try:
                yield staging
                for written in staging.rglob("*"):
                    _flush(written)
                if path.exists():
                    shutil.rmtree(replaced, ignore_errors=True)
                    path.rename(replaced)
                staging.rename(path)
            finally:
                shutil.rmtree(staging.parent, ignore_errors=True)
            _flush(models_dir)
            shutil.rmtree(replaced, ignore_errors=True)
    except OSError as error:
        raise StoreError(f"could not write {path}, so any previous model stands: {error}") from error


def _flush(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def check_name(name: str) -> None:
    if not _NAME.fullmatch(name):
        raise StoreError(f"{name!r} cannot name a model: use up to 48 letters, digits, '.', '_' and '-'")
