"""Gets micromamba, and the proxy that it must use, through QGIS's own network settings."""

from __future__ import annotations

import hashlib
import platform
import sys
from pathlib import Path
from urllib.parse import quote

from qgis.core import QgsBlockingNetworkRequest, QgsFeedback, QgsNetworkAccessManager
from qgis.PyQt.QtCore import QUrl
from qgis.PyQt.QtNetwork import (
    QNetworkProxy,
    QNetworkProxyFactory,
    QNetworkProxyQuery,
    QNetworkRequest,
)

from ...core.errors import CancelledError, GnnwrError
from ...core.storage.atomic import replacing
from .systems import conda_platform

RELEASE = "https://github.com/mamba-org/micromamba-releases/releases/download/2.5.0-1"
# The makers publish the programs of conda-forge's packages unchanged; these are their SHA-256.
CHECKSUMS = {
    "linux-64": "dd9899873602972ae3b9ec02fc11b2fb1ab51f5eab5eacdf23ef385313f22491",
    "linux-aarch64": "534dd24fb57a8b72a79b883d69b959d7f1c7958be9918be9ddd907a0ffdfdf0e",
    "osx-64": "dc7e924d87d4c4c28bfa09e54c1115779099140c411a2766a8e617d8be285501",
    "osx-arm64": "1fb48de51d18d07b224ea2bf8d6b3b2e3262512affbcb7e8c0e3fe64b46f3e76",
    "win-64": "56e3a55be1d8858f51ec9902bbc0825d7a18dc43c8558cd8d8b4e1f3d9af7bb4",
}
_BY_HAND = (
    "install micromamba yourself and name it in Settings > Options > Processing > Providers > "
    "Deep GNNWR."
)


def download_micromamba(program: Path, feedback: QgsFeedback) -> None:
    system = conda_platform(sys.platform, platform.machine())
    if system not in CHECKSUMS:
        raise GnnwrError(f"No download is known for {system}, so {_BY_HAND}")
    address, request = f"{RELEASE}/micromamba-{system}", QgsBlockingNetworkRequest()
    status = request.get(QNetworkRequest(QUrl(address)), True, feedback)
    if feedback.isCanceled():
        raise CancelledError("Cancelled.")
    if status != QgsBlockingNetworkRequest.ErrorCode.NoError:
        raise GnnwrError(
            f"Cannot download {address}: {request.errorMessage()}. Check the internet connection "
            f"and the proxy in Settings > Options > Network, or {_BY_HAND}"
        )
    content = bytes(request.reply().content())
    if hashlib.sha256(content).hexdigest() != CHECKSUMS[system]:
        raise GnnwrError(
            f"What came from {address} has the wrong checksum, and was not used. A proxy or a "
            f"sign-in page may have answered in its place. Try again, or {_BY_HAND}"
        )
    with replacing(program) as file:
        file.write_bytes(content)
        file.chmod(0o755)


def proxy_variables() -> dict[str, str]:
    """QGIS's proxy, or else the system's, as another program reads it from its environment."""
    manager, kinds = QgsNetworkAccessManager.instance(), QNetworkProxy.ProxyType
    proxy = manager.fallbackProxy()
    if not proxy.hostName():
        proxy = QNetworkProxyFactory.systemProxyForQuery(QNetworkProxyQuery(QUrl(RELEASE)))[0]
    if not proxy.hostName():
        return {}
    address = QUrl("socks5h:" if proxy.type() == kinds.Socks5Proxy else "http:")
    address.setHost(proxy.hostName())
    address.setPort(proxy.port())
    if proxy.user():
        address.setUserInfo(f"{quote(proxy.user(), '')}:{quote(proxy.password(), '')}")
    variables = dict.fromkeys(("http_proxy", "https_proxy"), bytes(address.toEncoded()).decode())
    if direct := [QUrl.fromUserInput(each).host() for each in manager.noProxyList() if each]:
        variables["no_proxy"] = ",".join(direct)
    return variables | {name.upper(): value for name, value in variables.items()}
