"""The installer, with the real micromamba, against a server on loopback."""

import base64
import hashlib
import platform
import shutil
import sys
import threading

import psutil
import pytest
from qgis.core import QgsFeedback, QgsNetworkAccessManager, QgsSettings

from deep_gnnwr.core.errors import CancelledError, GnnwrError
from deep_gnnwr.core.progress import SILENT, Progress
from deep_gnnwr.processing.engine import download, installer, interpreter, packages
from deep_gnnwr.processing.engine.systems import conda_platform
from deep_gnnwr.tests.channel import channel, serving
from deep_gnnwr.tests.helpers import ROOT

MICROMAMBA = ROOT / ".envs/micromamba/bin/micromamba"
SYSTEM = conda_platform(sys.platform, platform.machine())
PROGRAM, TORCH = f"/micromamba-{SYSTEM}", f"/conda-forge/{SYSTEM}/pytorch-cpu-2.6-0.tar.bz2"


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "Zoë 测试"


@pytest.fixture(autouse=True)
def server(folder, tmp_path, monkeypatch):
    """The computer has no micromamba, and the release redirects, as the real one does."""
    program = MICROMAMBA.read_bytes()
    with serving(channel(SYSTEM) | {"/asset": program}) as server:
        server.files[PROGRAM] = f"{server.address}/asset"
        monkeypatch.setattr(download, "RELEASE", server.address)
        monkeypatch.setitem(download.CHECKSUMS, SYSTEM, hashlib.sha256(program).hexdigest())
        monkeypatch.setattr(interpreter, "engine_folder", lambda: folder)
        monkeypatch.setenv("MAMBA_CHANNEL_ALIAS", server.address)
        monkeypatch.setenv("PATH", str(tmp_path))
        monkeypatch.setenv("HOME", str(tmp_path))
        for name in (installer.SETTING, "no_proxy", "NO_PROXY", "http_proxy", "HTTP_PROXY"):
            monkeypatch.delenv(name, raising=False)
        yield server


def install(cuda=False, dask=False, progress=SILENT):
    return installer.install(cuda, dask, progress, QgsFeedback())


def asked_for(server, path):
    return [each for each, _ in server.requests].count(path)


def test_it_fetches_micromamba_once_and_builds_the_engine(server, folder):
    assert interpreter.private_interpreter() is None
    assert packages.installed(install()) == {*packages.NEEDED, "pip", packages.CPU}
    assert interpreter.find().program == str(folder / "env/bin/python")
    assert {each.name for each in folder.iterdir()} == {"micromamba", "env", "ready"}
    assert packages.installed(install(True, True)) >= {packages.CUDA, packages.DASK}
    assert interpreter.find().program == str(folder / "env2/bin/python")
    assert asked_for(server, PROGRAM) == 1


@pytest.mark.parametrize(
    ("answer", "message"), [(b"<p>Sign in", "wrong checksum"), (None, "Cannot download")]
)
def test_a_bad_download_is_neither_kept_nor_run(answer, message, server, folder):
    server.files["/asset"] = answer
    with pytest.raises(GnnwrError, match=message):
        install()
    assert not list(folder.iterdir())


def test_the_download_can_be_cancelled(server, folder):
    feedback = QgsFeedback()
    server.files["/asset"] = lambda: feedback.cancel()
    with pytest.raises(CancelledError):
        installer.install(False, False, SILENT, feedback)
    assert not list(folder.iterdir())


def test_a_micromamba_that_is_named_or_on_the_path_is_used(server, tmp_path, monkeypatch):
    (tmp_path / "micromamba").symlink_to(MICROMAMBA)
    assert install().exists() and not asked_for(server, PROGRAM)
    monkeypatch.setenv(installer.SETTING, str(tmp_path / "absent"))
    with pytest.raises(GnnwrError, match="Cannot start micromamba at .*absent"):
        install()


def test_a_failure_or_a_cancel_leaves_the_earlier_engine_in_use(server):
    earlier, torch = install(), server.files.pop(TORCH)
    with pytest.raises(GnnwrError, match="(?s)micromamba said: .*pytorch-cpu"):
        install()
    asked, over, children = threading.Event(), threading.Event(), psutil.Process().children()

    def stall():
        asked.set()
        over.wait(20)

    def cancel(event):
        if asked.is_set():
            raise CancelledError("Cancelled.")

    server.files[TORCH] = stall
    with pytest.raises(CancelledError):
        install(progress=Progress(cancel))
    over.set()
    assert psutil.Process().children() == children
    assert interpreter.private_environment() == earlier and not packages.lacking(earlier)
    server.files[TORCH] = torch
    assert install() != earlier


def test_an_engine_that_lacks_a_package_is_renewed_with_its_own_torch(monkeypatch):
    next(install(True, True).glob("conda-meta/jinja2-*")).unlink()
    monkeypatch.setattr(interpreter, "NEEDED", ("a_package_that_qgis_lacks",))
    assert interpreter.is_missing()
    assert packages.installed(install()) == {*packages.NEEDED, "pip", packages.CUDA, packages.DASK}
    assert not interpreter.is_missing()


@pytest.fixture
def proxy(server):
    with serving(server.files) as proxy:
        values = {"proxyEnabled": True, "proxyType": "HttpProxy", "proxyHost": "127.0.0.1"}
        values |= {"proxyPort": proxy.server_port, "proxyUser": "a\\b", "proxyPassword": "p@:%41 é"}
        for key, value in values.items():
            QgsSettings().setValue(f"proxy/{key}", value)
        QgsNetworkAccessManager.instance().setupDefaultProxyAndCache()
        yield proxy
        QgsSettings().remove("proxy")
        QgsNetworkAccessManager.instance().setupDefaultProxyAndCache()


def test_every_download_goes_through_qgiss_proxy(server, proxy, folder):
    install()
    signed = dict(proxy.requests)
    assert not server.requests and server.address + PROGRAM in signed
    assert base64.b64decode(signed[server.address + TORCH].split()[1]).decode() == "a\\b:p@:%41 é"

    shutil.rmtree(folder)
    proxy.requests.clear()
    QgsSettings().setValue("proxy/noProxyUrls", [server.address])
    QgsNetworkAccessManager.instance().setupDefaultProxyAndCache()
    install()
    assert not proxy.requests and asked_for(server, TORCH)
