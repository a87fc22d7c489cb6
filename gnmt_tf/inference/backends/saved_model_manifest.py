"""The list of the files that `gnmt export` wrote into a SavedModel directory, with their SHA-256 digests."""

import json
from pathlib import Path

from gnmt_tf.files import compute_digest
from gnmt_tf.inference.backends.formats import make_corruption_error

MANIFEST_NAME = "assets.extra/gnmt_manifest.json"  # TensorFlow reserves `assets.extra` for other tools


def list_file_names(directory: Path) -> list[str]:
    """Return the relative POSIX path of every entry under `directory`, except the subdirectories themselves."""
    paths = (path for path in directory.rglob("*") if not path.is_dir(follow_symlinks=False))
    return sorted(path.relative_to(directory).as_posix() for path in paths)


def write_manifest(directory: Path) -> None:
    digests = {name: compute_digest(directory / name) for name in list_file_names(directory)}
    (directory / MANIFEST_NAME).parent.mkdir()
    (directory / MANIFEST_NAME).write_text(json.dumps({"sha256": digests}, indent=2), encoding="utf-8")


def verify_manifest(directory: Path) -> set[str] | None:
    """Check each digest, and return the names of the export's files. Return None if there is no manifest."""
    if not (directory / MANIFEST_NAME).is_file():
        return None
    try:
        digests = dict(json.loads((directory / MANIFEST_NAME).read_bytes())["sha256"])
    except ValueError, KeyError, TypeError:
        raise make_corruption_error(directory, f"{MANIFEST_NAME} cannot be parsed") from None
    file_names = {path.relative_to(directory).as_posix() for path in directory.rglob("*") if path.is_file()}
    for name, digest in digests.items():
        if name not in file_names:
            raise make_corruption_error(directory, f"{name} is missing")
        if compute_digest(directory / name) != digest:
            raise make_corruption_error(directory, f"the checksum of {name} does not match")
    return {*digests, MANIFEST_NAME}
