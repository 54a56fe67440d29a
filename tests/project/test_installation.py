"""What `make install` leaves is enough to build against, even after it is moved."""

import os
import re
import shlex

import pytest

from .manual import BUILD, CC, ROOT, STRICT, run

CXX = shlex.split(os.environ.get("CXX", "c++"))
LANGUAGES = {"c": [*CC, "-std=c11", "-xc"], "c++": [*CXX, "-std=c++17", "-xc++"]}
CLIENT = ROOT / "tests/project/client"
CLIENT_OUTPUT = "tensor([0, 3, 1, 4, 2, 5])\nview-needs-copy\n"


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("installation")
    run("cmake", "--install", BUILD, "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved")


@pytest.fixture(scope="module")
def libraries(prefix):
    (archive,) = prefix.rglob("libstridewise.a")
    return archive.parent


@pytest.fixture(scope="module")
def headers(prefix):
    return "".join(path.read_text() for path in prefix.glob("include/**/*.h"))


def declared_functions(headers):
    return set(re.findall(r"^SW_API [^;(]*?(\w+)\(", headers, re.MULTILINE))


def defined_symbols(*arguments):
    return set(re.findall(r"^\w+ \w (\S+)$", run("nm", "--defined-only", *arguments), re.MULTILINE))


def pkg_config(libraries, *options):
    environment = os.environ | {"PKG_CONFIG_PATH": str(libraries / "pkgconfig")}
    return shlex.split(run("pkg-config", *options, "stridewise", env=environment))


def test_find_package(prefix, tmp_path):
    run("cmake", "-GNinja", "-S", CLIENT, "-B", tmp_path, f"-DCMAKE_PREFIX_PATH={prefix}")
    run("cmake", "--build", tmp_path)
    assert run(tmp_path / "shared") == run(tmp_path / "static") == CLIENT_OUTPUT
    assert str(prefix) in run("ldd", tmp_path / "shared")
    assert "libstridewise" not in run("ldd", tmp_path / "static")


@pytest.mark.parametrize("language", LANGUAGES)
def test_pkg_config(libraries, language, tmp_path):
    flags = [*pkg_config(libraries, "--cflags", "--libs"), f"-Wl,-rpath,{libraries}"]
    run(*LANGUAGES[language], *STRICT, CLIENT / "client.c", *flags, "-o", tmp_path / "client")
    assert run(tmp_path / "client") == CLIENT_OUTPUT


def test_pkg_config_names_what_the_static_library_needs(libraries, tmp_path):
    flags = pkg_config(libraries, "--static", "--cflags", "--libs")
    archive = ["-Wl,--whole-archive", libraries / "libstridewise.a", "-Wl,--no-whole-archive"]
    flags.remove("-lstridewise")
    run(*CC, CLIENT / "client.c", *archive, *flags, "-o", tmp_path / "client")
    assert run(tmp_path / "client") == CLIENT_OUTPUT


def test_the_program_runs_and_has_the_version_of_the_package(prefix, libraries):
    (version,) = pkg_config(libraries, "--modversion")
    assert version in run(prefix / "bin/stridewise", "--version")


@pytest.mark.parametrize("language", LANGUAGES)
def test_each_header_compiles_alone(prefix, language):
    paths = list(prefix.glob("include/**/*.h"))
    assert len(paths) == len(list(ROOT.glob("include/**/*.h")))
    for path in paths:
        options = [*STRICT, "-fsyntax-only", f"-I{prefix / 'include'}", "-"]
        run(*LANGUAGES[language], *options, input=f'#include "{path}"\nextern int something;\n')


def test_the_shared_library_exports_exactly_what_the_headers_declare(libraries, headers):
    exported = defined_symbols("--dynamic", libraries / "libstridewise.so")
    assert "sw_view_at" in exported
    assert exported == declared_functions(headers)
    assert {name for name in exported if not name.startswith("sw_")} == set()


def test_the_static_library_keeps_to_its_prefixes(libraries):
    names = defined_symbols("--extern-only", libraries / "libstridewise.a")
    assert {name.split("_")[0] for name in names} == {"sw", "swi"}


def test_each_function_that_takes_a_site_has_its_macro(headers):
    macros = re.findall(r"#define (\w+)\(\.\.\.\)[\s\\]+\1_at\(SW_HERE, ", headers)
    with_sites = {name for name in declared_functions(headers) if name.endswith("_at")}
    assert {f"{name}_at" for name in macros} == with_sites


def test_the_shared_library_has_a_soname_and_is_small(libraries, tmp_path):
    library = libraries / "libstridewise.so"
    assert "soname: [libstridewise.so.0]" in run("readelf", "--dynamic", library)
    run("strip", "-o", tmp_path / "stripped", library)
    assert (tmp_path / "stripped").stat().st_size < 4_000_000


def test_dlclose_leaves_the_code_that_the_workers_run(libraries):
    assert "NODELETE" in run("readelf", "--dynamic", libraries / "libstridewise.so")
