"""A server on loopback that stands in for micromamba's releases, a package channel and a proxy."""

import hashlib
import io
import json
import tarfile
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

from deep_gnnwr.processing.engine import packages

VERSIONS = {name: versions[2:].partition(",")[0] for name, versions in packages.NEEDED.items()}
VERSIONS |= {packages.CPU: "2.6", packages.CUDA: "2.6", packages.DASK: "1", "pip": "1"}


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        """A request that came to it as a proxy has a whole address, and is never passed on."""
        self.server.requests.append((self.path, self.headers["Proxy-Authorization"]))
        answer = self.server.files.get(urlsplit(self.path).path)
        answer = answer() if callable(answer) else answer
        moved, body = isinstance(answer, str), answer if isinstance(answer, bytes) else b""
        with suppress(OSError):  # the client was cancelled
            self.send_response(302 if moved else 200 if body else 404)
            if moved:
                self.send_header("Location", answer)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    def log_message(self, *arguments):
        pass


@contextmanager
def serving(files):
    """Each path gives bytes, an address to redirect to, or a function that returns one of them."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.files, server.requests = files, []
        server.address = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


def _archive(record):
    path = f"share/{record['name']}"
    paths = [{"_path": path, "path_type": "hardlink", "size_in_bytes": 1}]
    contents = {
        "info/index.json": json.dumps(record),
        "info/paths.json": json.dumps({"paths": paths, "paths_version": 1}),
        path: "x",
    }
    with tarfile.open(fileobj=(stream := io.BytesIO()), mode="w:bz2") as archive:
        for name, text in contents.items():
            (entry := tarfile.TarInfo(name)).size = len(text)
            archive.addfile(entry, io.BytesIO(text.encode()))
    return stream.getvalue()


def channel(system):
    """The files of a channel whose packages have the engine's names, and one byte each."""
    files, records, folder = {}, {}, f"/conda-forge/{system}"
    for name, version in VERSIONS.items():
        record = {"name": name, "version": version, "build": "0", "build_number": 0}
        record |= {"depends": [], "subdir": system}
        file, content = f"{name}-{version}-0.tar.bz2", _archive(record)
        files[f"{folder}/{file}"] = content
        records[file] = record | {
            "size": len(content),
            "sha256": hashlib.sha256(content).hexdigest(),
        }
    files[f"{folder}/repodata.json"] = json.dumps({"packages": records}).encode()
    return files | {"/conda-forge/noarch/repodata.json": b'{"packages": {}}'}
