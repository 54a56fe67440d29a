"""Each way of getting Stridewise works in a new environment, outside the checkout.

`make packages` runs this, after `make wheel`.
"""

import os
import sys
from pathlib import Path

import pytest

from ..project.manual import ROOT, run
from ..project.test_installation import CLIENT, CLIENT_OUTPUT

PYTHONS = {"oldest": Path(sys.executable).resolve(), "3.13": ROOT / ".peers/bin/python"}
WITHOUT_LIBRARIES = [f"-DSTRIDEWISE_{name}=OFF" for name in ["BLAS", "SLEEF", "ZLIB", "JANSSON"]]

# These pages' examples run as far as they need no PyTorch. The last page's need zlib and Jansson.
PAGES = ["README.md", "docs/guide/checker.md", "docs/guide/command-line.md"]
RUN_EXAMPLES = """
import sys
sys.path.insert(0, sys.argv[1] + "/tests/project")
import manual
manual.BUILD = "no such folder"
for page in sys.argv[2:]:
    manual.run_page(page, manual.read_page(page))
print("all ran")
"""
USE_LIBRARIES = """
import stridewise as torch
x = torch.ones(99, 99, dtype=torch.complex64)
assert (x @ x)[0, 0] == 99 and torch.zeros(99).double().exp().sum() == 99
for name in "x.safetensors", "x.pt":
    try:
        torch.save({"x": x.real}, name)
        assert torch.load(name)["x"].sum() == 99 * 99
    except torch.StridewiseError as error:
        print(error)
print(open("/proc/self/maps").read())
"""


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def built(pattern):
    (path,) = ROOT.glob(f"dist/{pattern}")
    return path


def repository():
    """A repository of the sources as they are now, committed or not."""
    Path("sources").mkdir()
    run("tar", "-xf", built("*.tar.gz"), "--strip-components=1", "--exclude=PKG-INFO", "-Csources")
    git = ["git", "-C", "sources", "-c", "user.name=test", "-c", "user.email=test@localhost"]
    for command in ["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "Sources"]:
        run(*git, *command)
    return Path("sources").absolute()


def install(python, source, *cmake_options):
    """The interpreter of a new environment, which has just this package."""
    run(python, "-m", "venv", "venv")
    settings = ["-Cbuild-dir=build", *[f"-Ccmake.args={option}" for option in cmake_options]]
    pip = ["venv/bin/python", "-m", "pip", "install", "--no-cache-dir", *settings]
    run(*pip, source)
    return Path("venv/bin/python").absolute()


def check_examples(python, pages=PAGES):
    assert run(python, "-B", "-c", RUN_EXAMPLES, ROOT, *pages) == "all ran\n"


@pytest.mark.parametrize("python", PYTHONS)
def test_the_wheel_needs_no_library_of_the_system(python):
    python = install(PYTHONS[python], built("*manylinux*.whl"))
    check_examples(python)
    version = run(python.with_name("stridewise"), "--version", env={"LD_DEBUG": "files"})
    has_sleef = os.uname().machine == "x86_64"
    assert ("stridewise.libs/libsleef" in version) == has_sleef
    mapped = run(python, "-c", USE_LIBRARIES).split()
    for name in ["libjansson", "libsleef"] if has_sleef else ["libjansson"]:
        assert {Path(path).parent.name for path in mapped if name in path} == {"stridewise.libs"}


@pytest.mark.parametrize("python", PYTHONS)
@pytest.mark.parametrize("kind", ["sdist", "git"])
def test_a_build_from_source(python, kind):
    source = built("*.tar.gz") if kind == "sdist" else f"git+{repository().as_uri()}"
    check_examples(install(PYTHONS[python], source))


def test_a_build_without_the_optional_libraries_says_what_it_lacks():
    python = install(PYTHONS["oldest"], built("*.tar.gz"), *WITHOUT_LIBRARIES)
    check_examples(python, PAGES[:-1])
    output = run(python, "-c", USE_LIBRARIES)
    assert ("Jansson" in output, "zlib" in output, "libsleef" in output) == (True, True, False)
    assert "no SLEEF" in run(python.with_name("stridewise"), "--version")


def test_add_subdirectory():
    options = ["-DCMAKE_BUILD_TYPE=Release", *os.environ.get("CMAKE_ARGS", "").split()]
    run("cmake", "-GNinja", "-S", CLIENT, "-B", ".", f"-DCHECKOUT={ROOT}", *options)
    run("cmake", "--build", ".")
    assert run("./shared") == run("./static") == CLIENT_OUTPUT
    assert "libstridewise.so" in run("ldd", "shared")
    run("cmake", "--install", ".", "--prefix", "installed")
    assert not Path("installed").exists()
