"""Finding a Python on each system. These layouts are read from QGIS's sources, not run."""

from pathlib import PurePosixPath, PureWindowsPath

from deep_gnnwr.processing.engine.download import CHECKSUMS
from deep_gnnwr.processing.engine.systems import (
    conda_platform,
    private_python,
    qgis_python_candidates,
    separate_environment,
)


def test_windows_takes_the_python_beside_qgiss_libraries_not_qgis_itself():
    root = PureWindowsPath(r"C:\Program Files\QGIS 3.44")
    found = qgis_python_candidates(
        "win32", root / "apps/Python312", root / "bin/qgis-bin.exe", "3.12"
    )
    assert found == [root / "apps/Python312/python.exe", root / "bin/python3.exe"]


def test_macos_takes_the_bundles_wrapper_and_never_its_bare_program():
    bundle = PurePosixPath("/Applications/QGIS.app/Contents")
    found = qgis_python_candidates("darwin", bundle / "Frameworks", bundle / "MacOS/QGIS", "3.12")
    assert found[0] == bundle / "MacOS/python" and bundle / "MacOS/bin/python3" in found
    assert bundle / "MacOS/python3.12" not in found


def test_another_python_gets_none_of_qgiss_paths():
    program = private_python("win32", PureWindowsPath(r"C:\profile\deep_gnnwr\env"))
    inherited = {
        "PythonHome": "q",
        "PYTHONPATH": "q",
        "PYTHONEXECUTABLE": "q",
        "LD_LIBRARY_PATH": "q",
        "PATH": r"C:\QGIS\bin",
        "TEMP": "t",
    }
    expected = r"C:\profile\deep_gnnwr\env;C:\profile\deep_gnnwr\env\Library\bin;C:\QGIS\bin"
    assert separate_environment("win32", program, inherited) == {"PATH": expected, "TEMP": "t"}
    assert separate_environment("linux", program, inherited) == {
        "PATH": inherited["PATH"],
        "TEMP": "t",
    }


def test_each_system_has_its_download():
    systems = [("linux", "x86_64"), ("linux", "aarch64"), ("darwin", "x86_64"), ("darwin", "arm64")]
    systems += [("win32", "AMD64")]
    assert [conda_platform(*each) for each in systems] == list(CHECKSUMS)
