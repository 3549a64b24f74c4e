import configparser
import os
import platform
import shutil
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

import geopandas
import pytest
import tomllib

from deep_gnnwr.core import DeepGNNWR
from deep_gnnwr.core.data.synthetic import TARGET
from deep_gnnwr.processing.engine import download
from deep_gnnwr.processing.engine.systems import conda_platform
from deep_gnnwr.tests.channel import serving
from deep_gnnwr.tests.helpers import ROOT, rmse, run
from deep_gnnwr.tools.make_zip import make_zip

LAST_RELEASE = "910ed0c"  # 0.1.0
OUTSIDE = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}


@pytest.fixture
def package(tmp_path):
    make_zip(tmp_path / "deep_gnnwr.zip")
    return tmp_path / "deep_gnnwr.zip"


def test_the_zip_meets_the_plugin_sites_rules(package):
    with zipfile.ZipFile(package) as archive:
        names, metadata = archive.namelist(), configparser.ConfigParser()
        metadata.read_string(archive.read("deep_gnnwr/metadata.txt").decode())
    general = metadata["general"]
    assert all(
        name.startswith("deep_gnnwr/") and "/test" not in name and "/." not in name
        for name in names
    )
    assert {
        f"deep_gnnwr/{name}"
        for name in ("LICENSE", "__init__.py", general["icon"], "core/report/report.html")
    } <= set(names)
    assert {Path(name).suffix for name in names} <= {
        "",
        ".py",
        ".txt",
        ".md",
        ".html",
        ".model3",
        ".svg",
        ".png",
        ".qm",
    }
    assert package.stat().st_size < 25e6 and "PyTorch" in general["about"]
    assert (
        general["version"]
        == tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    )


@pytest.mark.parametrize("through_a_wheel", [pytest.param(False, marks=pytest.mark.long), True])
def test_pip_installs_a_whole_core_that_works_without_qgis(through_a_wheel, tmp_path):
    source, site = tmp_path / "source", tmp_path / "site"
    shutil.copytree(
        ROOT, source, ignore=shutil.ignore_patterns(".*", "__pycache__", "demo", "dist", "build")
    )
    for command in (
        ["init"],
        ["add", "."],
        ["-c", "user.name=test", "-c", "user.email=", "commit", "-m", "Copy"],
    ):
        run("git", *command, cwd=source)

    def pip(command, *arguments):
        options = "--no-deps", "--no-build-isolation"
        run(sys.executable, "-m", "pip", command, *options, *arguments, cwd=tmp_path)

    address = f"git+{source.as_uri()}"
    if through_a_wheel:
        pip("wheel", address)
        (address,) = tmp_path.glob("*.whl")
    pip("install", "--target", site, address)
    core = [
        path.relative_to(ROOT)
        for path in (ROOT / "core").rglob("*")
        if path.suffix in (".py", ".html")
    ]
    assert all((site / "deep_gnnwr" / path).exists() for path in core)
    script = (
        "import sys; sys.modules['qgis'] = None\n"
        "import numpy as np, deep_gnnwr; from deep_gnnwr.core import DeepGNNWR\n"
        "coords = np.random.default_rng(0).random((60, 2))\n"
        "print(deep_gnnwr.__file__, *DeepGNNWR('fast').fit(None, coords[:, 0], "
        "coords).predict(None, [[0.5, 0.5]]))"
    )
    file, value = run(
        sys.executable, "-c", script, cwd=tmp_path, env=OUTSIDE | {"PYTHONPATH": str(site)}
    ).split()
    assert file.startswith(str(site)) and float(value) == pytest.approx(0.5, abs=0.03)


# QGIS then asks its own servers for nothing.
OFFLINE = r"""
[fonts]
downloadMissingFonts=false
[core]
NewsFeed\httpsfeedqgisorg\disabled=true
[app]
news-feed\items\httpsfeedqgisorg\disabled=true
plugin_repositories\QGIS%20Official%20Plugin%20Repository\enabled=false
"""


def run_scenes(launcher, variables, package, folder, scenes):
    """In a QGIS that has never seen the checkout."""
    variables = {"DISPLAY": ":99"} | variables | {"PACKAGE": str(package), "SCENES": scenes}
    command = [*launcher, "qgis", "--nologo", "--noversioncheck", "--profiles-path", folder]
    command += ["--code", Path(__file__).with_name("stranger.py")]
    profile = folder / "profiles/default/QGIS"
    profile.mkdir(parents=True)
    (profile / "QGIS3.ini").write_text(OFFLINE)
    done = subprocess.run(
        command, env=variables, cwd=folder, capture_output=True, text=True, timeout=1500
    )
    assert [line for line in done.stdout.splitlines() if line.startswith("passed")] == [
        f"passed {scene}" for scene in scenes.split()
    ], done.stdout[-4000:] + done.stderr[-4000:]


def test_qgiss_installer_installs_upgrades_and_removes_it(package, tmp_path):
    launcher = [ROOT / "tools/run", Path(os.environ["CONDA_PREFIX"]).name]
    scenes = "install main_job upgrade main_job uninstall"
    run_scenes(launcher, OUTSIDE, package, tmp_path / "qgis", scenes)


@pytest.fixture
def release(tmp_path):
    """The pinned micromamba, taken from conda-forge's package, on a server of our own."""
    pinned = "micromamba=" + download.RELEASE.rpartition("/")[2].replace("-", "=")
    folder, system = tmp_path / "release", conda_platform(sys.platform, platform.machine())
    command = ["create", "--yes", "--download-only", "--no-deps", "--channel", "conda-forge"]
    command += ["--root-prefix", folder, "--prefix", folder / "unused", pinned]
    run(ROOT / ".envs/micromamba/bin/micromamba", *command)
    program = next(folder.rglob("bin/micromamba")).read_bytes()
    with serving({f"/micromamba-{system}": program}) as server:
        yield {"RELEASE": server.address}


@pytest.mark.install
def test_a_qgis_without_torch_installs_its_own_engine(package, release, tmp_path):
    scenes = "install no_engine broken_off engine reinstall main_job upgrade main_job uninstall"
    launcher = [ROOT / "tools/run", "notorch"]
    run_scenes(launcher, OUTSIDE | release, package, tmp_path / "qgis", scenes)


@pytest.mark.install
def test_it_installs_over_the_last_release_and_keeps_its_engine_and_its_work(package, tmp_path):
    run("git", "clone", "--quiet", ROOT, tmp_path / "old")
    run("git", "checkout", "--quiet", LAST_RELEASE, cwd=tmp_path / "old")
    run(sys.executable, "tools/make_zip.py", tmp_path / "old.zip", cwd=tmp_path / "old")
    scenes = "install_the_last_release engine save_some_work upgrade the_work_opens main_job"
    variables = OUTSIDE | {"LAST_RELEASE": str(tmp_path / "old.zip")}
    run_scenes([ROOT / "tools/run", "notorch"], variables, package, tmp_path / "qgis", scenes)


@pytest.mark.debian
def test_debians_qgis_installs_an_engine_that_also_works_in_another_place(
    package, release, tmp_path
):
    debian, first, second = [ROOT / "tools/debian", "trixie"], tmp_path / "Zoë 测试", tmp_path / "b"
    variables = {"PATH": os.environ["PATH"], "HOME": str(tmp_path), "TMPDIR": tempfile.gettempdir()}
    scenes = "install no_pip no_engine broken_off engine main_job"
    run_scenes([*debian, "xvfb-run", "-a"], variables | release, package, first, scenes)

    first.rename(second)  # as when the engine is carried to a computer without the internet
    variables |= {"QGIS_CUSTOM_CONFIG_PATH": str(second), "QT_QPA_PLATFORM": "offscreen"}
    for arguments in (
        "run deepgnnwr:exampledata --SIZE=200 --OUTPUT=in.gpkg",
        f"run deepgnnwr:train --INPUT=in.gpkg --TARGET={TARGET} --FIELDS=x1;x2 --MODEL=m.gnnwr "
        "--REPORT=r.html",
        "run deepgnnwr:predict --INPUT=in.gpkg --MODEL=m.gnnwr --OUTPUT=predicted.gpkg",
    ):
        run(*debian, "qgis_process", *arguments.split(), env=variables, cwd=tmp_path)
    table = geopandas.read_file(tmp_path / "predicted.gpkg")
    # The same fit with this environment's libraries: only rounding can make them part.
    here = DeepGNNWR().fit(table[["x1", "x2"]], table[TARGET], table.geometry)
    expected = here.predict_distribution(table[["x1", "x2"]], table.geometry)
    assert (
        len(table) == 200 and rmse(table["pred_mean"], expected.mean) < 0.1 * expected.expected_rmse
    )
