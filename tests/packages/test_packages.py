"""Each way of getting Stridewise works in a new environment, outside the checkout.

`make packages` runs this, after `make wheel`.
"""

import os
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

import pytest

from ..project.manual import ROOT, run
from ..project.test_installation import CLIENT, CLIENT_OUTPUT

PYTHONS = {"oldest": Path(sys.executable).resolve(), "3.13": ROOT / ".peers/bin/python"}
NEWER_PYTHONS = {
    "3.12": ROOT / "build/python3.12/bin/python",
    "3.13": PYTHONS["3.13"],
    "3.14": ROOT / "build/python3.14/bin/python",
}
FREE_THREADED = ROOT / "build/python3.14t/bin/python"
WITHOUT_LIBRARIES = [f"-DSTRIDEWISE_{name}=OFF" for name in ["ZLIB", "JANSSON"]]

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
# From 3.12 these objects are immortal, and its headers return them without a new reference. From
# 3.13 the headers also call other functions for the formats that take a length.
USE_THE_STABLE_ABI = """
import io, sys
import stridewise as torch

def calls():
    x = torch.ones(2)
    return torch.set_num_threads(1), x.device == 3, x.is_contiguous(), x.is_complex(), x.grad

def counts():
    return [sys.getrefcount(each) for each in (None, NotImplemented, True, False)]

calls()
before = counts()
for _ in range(1000):
    calls()
assert all(abs(new - old) < 100 for new, old in zip(counts(), before)), (before, counts())

torch.save(torch.ones(2), io.BytesIO())
torch.save({"seed": 2**70}, "seed.pt")
assert torch.load("seed.pt") == {"seed": 2**70}
"""


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def quick_builds(tmp_path, monkeypatch):
    """The sdist is unpacked anew for each build, so ccache must go by relative paths, and cannot
    reuse the checkout's objects. Those are the optimised ones, so these need not be."""
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setenv("CCACHE_BASEDIR", str(tmp_path))
    monkeypatch.setenv("SKBUILD_BUILD_DIR", "build")
    monkeypatch.setenv("SKBUILD_CMAKE_BUILD_TYPE", "None")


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
    """The interpreter of a new environment, which has just this package, and not even pip."""
    run(python, "-m", "venv", "--without-pip", "venv")
    settings = [f"-Ccmake.args={option}" for option in cmake_options]
    pip = [sys.executable, "-m", "pip", "--python", "venv"]
    run(*pip, "install", "--no-cache-dir", *settings, source)
    return Path("venv/bin/python").absolute()


def unpacked_wheel():
    """The environment variables with which any Python finds the self-contained wheel's package."""
    with zipfile.ZipFile(built("*manylinux*.whl")) as wheel:
        wheel.extractall("unpacked")
    return os.environ | {"PYTHONPATH": str(Path("unpacked").absolute())}


def refusal(*command, **options):
    """The errors of a command that must fail, with each run of spaces and newlines as one space."""
    done = subprocess.run(command, capture_output=True, text=True, timeout=300, **options)
    assert done.returncode == 1, done
    return " ".join(done.stderr.split())


def check_examples(python, pages=PAGES):
    assert run(python, "-B", "-c", RUN_EXAMPLES, ROOT, *pages) == "all ran\n"
    # With no Python on PATH, the program must find that of its own environment.
    Path("prefix.py").write_text("import sys; print(sys.prefix)")
    report = run(python.with_name("stridewise"), "doctor", "prefix.py", env={"PATH": "/nowhere"})
    assert report.startswith(f"{python.parents[1]}\n\nstridewise: nothing wrong")


@pytest.mark.parametrize("python", PYTHONS)
def test_the_wheel_needs_no_library_of_the_system(python):
    python = install(PYTHONS[python], built("*manylinux*.whl"))
    check_examples(python)
    version = run(python.with_name("stridewise"), "--version", env={"LD_DEBUG": "files"})
    assert "stridewise.libs/libjansson" in version
    mapped = run(python, "-c", USE_LIBRARIES).split()
    assert {Path(path).parent.name for path in mapped if "libjansson" in path} == {
        "stridewise.libs"
    }


def test_the_sdist_holds_all_that_the_wheel_was_built_from():
    with tarfile.open(built("*.tar.gz")) as sdist:
        held = {name.partition("/")[2] for name in sdist.getnames()}
    folders = [ROOT / name for name in ["cmake", "include", "src", "cli", "python"]]
    paths = [path for folder in folders for path in folder.rglob("*") if path.is_file()]
    assert {str(path.relative_to(ROOT)) for path in paths if path.suffix != ".pyc"} - held == set()


@pytest.mark.parametrize("python", PYTHONS)
@pytest.mark.parametrize("kind", ["sdist", "git"])
def test_a_build_from_source(python, kind, quick_builds):
    source = built("*.tar.gz") if kind == "sdist" else f"git+{repository().as_uri()}"
    check_examples(install(PYTHONS[python], source))


@pytest.mark.parametrize("builder", NEWER_PYTHONS)
def test_a_wheel_built_on_a_newer_python_works_on_the_oldest(builder, quick_builds):
    run(NEWER_PYTHONS[builder], "-m", "pip", "wheel", "--no-cache-dir", built("*.tar.gz"))
    (wheel,) = Path().glob("*.whl")
    python = install(ROOT / ".oldest/bin/python", wheel)
    run(python, "-c", USE_THE_STABLE_ABI)
    check_examples(python)


def test_the_wheel_follows_the_protocols_of_the_newest_python():
    tests = [ROOT / f"tests/python/test_{name}.py" for name in ["protocols", "interpreters"]]
    command = [NEWER_PYTHONS["3.14"], "-m", "pytest", "-q", "-p", "no:cacheprovider", *tests]
    run(*command, env=unpacked_wheel())


def test_a_free_threaded_python_is_refused():
    pip = [FREE_THREADED, "-m", "pip", "install", "--no-cache-dir", "--target", "installed"]
    assert "not a supported wheel" in refusal(*pip, built("*manylinux*.whl"))
    assert "this Python is free-threaded" in refusal(*pip, built("*.tar.gz"))
    error = refusal(FREE_THREADED, "-c", "import stridewise", env=unpacked_wheel())
    assert "ImportError: stridewise cannot be imported in free-threaded Python" in error


def test_a_build_without_the_optional_libraries_says_what_it_lacks(quick_builds):
    python = install(PYTHONS["oldest"], built("*.tar.gz"), *WITHOUT_LIBRARIES)
    check_examples(python, PAGES[:-1])
    output = run(python, "-c", USE_LIBRARIES)
    assert ("Jansson" in output, "zlib" in output) == (True, True)
    assert "no zlib" in run(python.with_name("stridewise"), "--version")


def test_add_subdirectory():
    options = ["-DCMAKE_BUILD_TYPE=Release", *os.environ.get("CMAKE_ARGS", "").split()]
    run("cmake", "-GNinja", "-S", CLIENT, "-B", ".", f"-DCHECKOUT={ROOT}", *options)
    run("cmake", "--build", ".")
    assert run("./shared") == run("./static") == CLIENT_OUTPUT
    assert "libstridewise.so" in run("ldd", "shared")
    run("cmake", "--install", ".", "--prefix", "installed")
    assert not Path("installed").exists()
