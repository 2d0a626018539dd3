"""Images made of this machine's binaries, so that the tests need no registry."""

import hashlib
import io
import json
import os
import platform
import re
import subprocess
import tarfile
import tempfile
from pathlib import Path

from kube import hook

SHOAL, NEXT_SHOAL, BAD_SHOAL, ETCD = "shoal-test:1", "shoal-test:2", "shoal-test:bad", "shoal-test-etcd:1"
MINIO = "shoal-test-minio:1"


def load_all() -> None:
    with tempfile.TemporaryDirectory() as work:
        stripped = Path(work, "shoal")
        subprocess.run(["strip", "-o", stripped, os.environ["SHOAL"]], check=True)
        load([SHOAL, NEXT_SHOAL], "shoal", stripped)
    load([BAD_SHOAL], "shoal", Path("/bin/false"))
    load([ETCD], "etcd", Path(os.environ["ETCD"]))


def load(tags: list[str], name: str, binary: Path) -> None:
    with tempfile.TemporaryDirectory() as work:
        archive = Path(work, "image.tar")
        _write(archive, tags, _layer(name, binary))
        hook("SHOAL_TEST_LOAD_IMAGE", str(archive))


def _layer(name: str, binary: Path) -> bytes:
    linked = subprocess.run(["ldd", binary], capture_output=True, text=True, check=False).stdout
    files = {path: Path(path) for path in re.findall(r"(/\S+) \(0x", linked)} | {f"/usr/local/bin/{name}": binary}
    layer = io.BytesIO()
    with tarfile.open(fileobj=layer, mode="w") as archive:
        for path, source in files.items():
            _add(archive, path.lstrip("/"), source.read_bytes())
    return layer.getvalue()


def _write(path: Path, tags: list[str], layer: bytes) -> None:
    config = {
        "architecture": {"x86_64": "amd64", "aarch64": "arm64"}[platform.machine()],
        "os": "linux",
        "config": {},
        "rootfs": {"type": "layers", "diff_ids": [f"sha256:{hashlib.sha256(layer).hexdigest()}"]},
    }
    manifest = [{"Config": "config.json", "RepoTags": tags, "Layers": ["layer.tar"]}]
    with tarfile.open(path, "w") as archive:
        _add(archive, "manifest.json", json.dumps(manifest).encode())
        _add(archive, "config.json", json.dumps(config).encode())
        _add(archive, "layer.tar", layer)


def _add(archive: tarfile.TarFile, name: str, content: bytes) -> None:
    entry = tarfile.TarInfo(name)
    entry.size, entry.mode = len(content), 0o755
    archive.addfile(entry, io.BytesIO(content))
