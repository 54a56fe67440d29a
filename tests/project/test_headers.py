"""The conventions of stridewise.h, checked in every public header."""

import re

import pytest

from .manual import ROOT

HEADERS = sorted(set(ROOT.glob("include/stridewise/*.h")) - set(ROOT.glob("include/*/*_abi.h")))


@pytest.fixture(params=HEADERS, ids=lambda header: header.name)
def code(request):
    text = re.sub(r"/\*.*?\*/|\\\n", " ", request.param.read_text(), flags=re.DOTALL)
    return " ".join(text.split())


def functions_of(code):
    return re.findall(r"SW_API ([\w ]+[ *])(sw_\w+)\(([^;]*)\);", code)


def test_a_site_comes_first_and_has_a_macro(code):
    macros = re.findall(r"#define (\w+)\(\.\.\.\) (\w+)\(SW_HERE, __VA_ARGS__\)", code)
    sited = []
    for _, name, parameters in functions_of(code):
        takes_site = parameters.startswith("const sw_site *site")
        assert takes_site == ("sw_site" in parameters) == name.endswith("_at"), name
        sited += [(name.removesuffix("_at"), name)] * takes_site
    assert sorted(macros) == sorted(sited)


def test_ignoring_an_error_warns(code):
    for result, name, _ in functions_of(code):
        assert result != "sw_error *" or name == "sw_error_retain", name


def test_options_can_grow_and_have_defaults(code):
    for name in re.findall(r"(sw_\w+) \*options\b", code):
        assert name.endswith("_options")
        assert f"typedef struct {name} {{ size_t struct_size;" in code
        defaults = name.removesuffix("_options").upper() + "_DEFAULTS"
        assert f"#define {defaults} {{ sizeof({name})," in code


@pytest.mark.parametrize("header", HEADERS, ids=lambda header: header.name)
def test_each_function_has_a_contract_of_its_own(header):
    assert re.findall(r"(?<!\*/)\nSW_API [^(]*", header.read_text()) == []
