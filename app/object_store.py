"""A verified local copy of the models in an object store."""

import hashlib
import shutil
from datetime import timedelta
from pathlib import Path

import obstore
import structlog
from obstore.exceptions import BaseError
from obstore.store import ObjectStore, from_url

from model_store.errors import StoreError
from model_store.store import ROOT_FILE, find_stores, folder_lock, open_model, parse_root, publishing

log = structlog.get_logger()


def mirror(url: str, cache_dir: Path) -> tuple[Path, dict[str, str]]:
    """Bring the copy up to date. Returns its folder, and why each model that failed to copy did.

    A model that fails, as a half-uploaded one does, keeps its previous copy. So does an unreachable store.
    """
    folder = cache_dir / "mirrors" / hashlib.sha256(url.encode()).hexdigest()[:16]
    try:
        remote = from_url(
            url,
            client_options={"timeout": timedelta(minutes=10)},
            retry_config={"max_retries": 2, "retry_timeout": timedelta(seconds=10)},
        )
        prefixes = obstore.list_with_delimiter(remote)["common_prefixes"]
    except (BaseError, OSError, ValueError) as error:
        if not find_stores(folder):
            raise StoreError(f"models: the object store cannot be listed: {error}") from error
        log.error("object store unreachable, serving the local copy", reason=str(error))
        return folder, {}

    names = [prefix.removesuffix(".zarr") for prefix in prefixes if prefix.endswith(".zarr")]
    failures = {}
    folder.mkdir(parents=True, exist_ok=True)
    # Workers take turns, so that one downloads and the rest find the copy current.
    with folder_lock(folder.parent, exclusive=True):
        for name in names:
            try:
                _fetch(remote, name, folder)
            except (BaseError, OSError, StoreError) as error:
                log.error("model not copied", model=name, reason=str(error))
                failures[name] = (
                    "its copy from the object store is incomplete or damaged; the log names the file"
                )
        for name, path in find_stores(folder).items():
            if name not in names:
                shutil.rmtree(path)
    return folder, failures


def _fetch(remote: ObjectStore, name: str, folder: Path) -> None:
    root_key = f"{name}.zarr/{ROOT_FILE}"
    root = bytes(obstore.get(remote, root_key).bytes())
    local_root = folder / root_key
    if local_root.exists() and local_root.read_bytes() == root:
        return
    with publishing(folder, name) as staging:
        for relative in parse_root(root, root_key)["attributes"]["checksums"]:
            (staging / relative).parent.mkdir(parents=True, exist_ok=True)
            with (staging / relative).open("wb") as file:
                file.writelines(obstore.get(remote, f"{name}.zarr/{relative}").stream())
        (staging / ROOT_FILE).write_bytes(root)
        open_model(staging)
