"""The page, as Chromium lays it out. One browser opens every page, each in a wide and a narrow
frame, as Jupyter would, and reports what it measured."""

import html
import json
import re
import shutil
import subprocess
import sys

import pytest

pytestmark = pytest.mark.skipif(
    not shutil.which("chromium"), reason="needs Chromium, which make check installs"
)

WIDE, NARROW = 1100, 375
LEAST_CONTRAST = 4.5  # WCAG 2's level AA, for text of the usual size
HOSTILE_NAME = "<img src=x onerror=alert(1)>.py"
HOSTILE_TEXT = "</code></svg></script><marquee>&amp;\"'"
PROGRAMS = {
    "flatten.py": """
head = nn.Linear(99, 2)
images = torch.rand(2, 5, 7, 3)
planes = images.permute(0, 3, 1, 2)
head(planes.flatten(1))
""",
    "strides.py": f"""
{"a_long_name_" * 20} = x = torch.rand(*[2] * 9, 12345).transpose(0, 9)
x.contiguous()
x.view(-1)
""",
    HOSTILE_NAME: f"""
x = torch.rand(6, 8, 3)  # {HOSTILE_TEXT}
x.view(3, 6, 8)  # {HOSTILE_TEXT}
torch.zeros(9, 9).T.flatten()  # {HOSTILE_TEXT}
[torch.zeros(2).clone() for _ in range(10)]
""",
}

CATCH_ERRORS = "<script>errors = []; onerror = message => errors.push(message)</script>"
MEASURE = """
function measure(frame) {
  const view = frame.contentWindow, page = view.document;
  const all = (selector, root = page) => [...root.querySelectorAll(selector)];
  const fill = box => view.getComputedStyle(box.firstChild).fill;
  all('details').forEach(details => details.open = true);
  const heading = all('thead th').find(each => each.textContent == 'Calls');
  const calls = () => [...heading.closest('table').tBodies[0].rows]
    .map(row => +row.cells[heading.cellIndex].dataset.value);
  const plain = fill(page.querySelector('g.dim:not(.marked)'));
  const copy = page.querySelector('.copy');
  copy?.click();
  const behind = element => {
    const colour = view.getComputedStyle(element).backgroundColor;
    return /^rgba\\(.*, 0\\)$/.test(colour) ? behind(element.parentElement) : colour;
  };
  const words = all('h1, h3, h4 span, .lead, .source, .where span, .deed *, .fixes code, td');
  return {
    colours: [
      ...words.map(each => [view.getComputedStyle(each).color, behind(each)]),
      ...all('g.dim').map(box => [view.getComputedStyle(box.lastChild).fill, fill(box)]),
    ],
    paper: behind(page.body),
    errors: view.errors,
    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
    spilling: all('.finding :is(.line, .boxes, .fixes div, h3)').filter(each =>
      each.getBoundingClientRect().right > each.closest('.finding').getBoundingClientRect().right
    ).length,
    tags: [...new Set(all('*').map(each => each.localName))],
    text: page.body.innerText,
    rows: all('.flow li').map(row => ({
      source: row.querySelector('.source')?.textContent,
      coloured: all('g.dim', row).filter(box => fill(box) != plain).map(box => +box.textContent),
      is_blamed: !!row.querySelector('.blamed'),
    })),
    gaps: all('.bands').map(bands => bands.getBoundingClientRect().top -
      bands.parentNode.querySelector('.boxes').getBoundingClientRect().bottom),
    compared: all('.sides .marked').map(cell => [+cell.textContent, cell.offsetLeft]),
    selected: copy && String(view.getSelection()),
    calls: heading && [0, 1].map(() => (heading.click(), calls())),
  };
}
onload = () => result.textContent = JSON.stringify(
  [...document.querySelectorAll('iframe')].map(measure));
"""


def page_of(folder, name):
    (folder / name).write_text(
        f"import stridewise as torch\nfrom stridewise import nn{PROGRAMS[name]}"
    )
    command = [sys.executable, "-m", "stridewise", "--html", "r.html", name]
    subprocess.run(command, cwd=folder, capture_output=True, timeout=120)
    return (folder / "r.html").read_text().replace("<head>", f"<head>{CATCH_ERRORS}", 1)


@pytest.fixture(scope="module")
def seen(tmp_path_factory):
    """What the browser measured, by the name of the program and the width of the frame. A frame's
    colour scheme is what its page takes the reader to prefer, and the narrow ones are dark."""
    folder = tmp_path_factory.mktemp("pages")
    pages = {name: html.escape(page_of(folder, name)) for name in PROGRAMS}
    cases = [(name, width) for name in PROGRAMS for width in (WIDE, NARROW)]
    styles = {WIDE: "color-scheme:light", NARROW: "color-scheme:dark"}
    frames = (
        f'<iframe width={width} style={styles[width]} srcdoc="{pages[name]}"></iframe>'
        for name, width in cases
    )
    (folder / "all.html").write_text(
        f"<meta charset=utf-8><pre id=result></pre>{''.join(frames)}<script>{MEASURE}</script>"
    )
    options = ["--headless", "--no-sandbox", "--disable-background-networking", "--dump-dom"]
    options += ["--host-resolver-rules=MAP * ~NOTFOUND", f"--user-data-dir={folder / 'profile'}"]
    command = ["chromium", *options, (folder / "all.html").as_uri()]
    dom = subprocess.run(command, capture_output=True, text=True, timeout=120).stdout
    result = re.search(r'<pre id="result">(.*?)</pre>', dom, re.S)
    return dict(zip(cases, json.loads(html.unescape(result[1])), strict=True))


def test_no_page_has_a_script_error_or_scrolls_sideways(seen):
    for case, page in seen.items():
        assert (page["errors"], page["overflow"], page["spilling"]) == ([], 0, 0), case


def luminance(colour):
    """WCAG 2's relative luminance of "rgb(0, 128, 255)" or "color(srgb 0 0.5 1)"."""
    scale = 255 if colour.startswith("rgb") else 1
    levels = [float(number) / scale for number in re.findall(r"[\d.]+", colour)[:3]]
    red, green, blue = (x / 12.92 if x <= 0.04045 else ((x + 0.055) / 1.055) ** 2.4 for x in levels)
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue


def test_text_is_legible_in_light_and_in_dark(seen):
    for (name, width), page in seen.items():
        assert (luminance(page["paper"]) < 0.1) == (width == NARROW)
        for pair in page["colours"]:
            darker, lighter = sorted(map(luminance, pair))
            assert (lighter + 0.05) / (darker + 0.05) >= LEAST_CONTRAST, (name, pair)


def test_the_bands_start_at_their_boxes(seen):
    for case, page in seen.items():
        assert page["gaps"] and all(abs(gap) < 1 for gap in page["gaps"]), case


@pytest.mark.parametrize("width", [WIDE, NARROW])
def test_the_faulty_axis_is_coloured_beside_each_line(seen, width):
    page = seen["flatten.py", width]
    assert [(row["source"], row["coloured"]) for row in page["rows"]] == [
        ("images = torch.rand(2, 5, 7, 3)", [5, 7, 3]),
        ("planes = images.permute(0, 3, 1, 2)", [3, 5, 7]),
        ("head(planes.flatten(1))", [105]),
        ("head = nn.Linear(99, 2)", [99]),
    ]
    assert [row["is_blamed"] for row in page["rows"]] == [False, False, False, True]
    (given, left), (expected, others_left) = page["compared"]
    assert (given, expected, left) == (105, 99, others_left)


def test_a_fix_is_copied_whole_and_alone(seen):
    assert seen["strides.py", WIDE]["selected"].strip() == "reshape(-1)"


def test_hostile_text_stays_text(seen):
    page = seen[HOSTILE_NAME, WIDE]
    assert not {"img", "marquee", "link"} & set(page["tags"])
    assert HOSTILE_NAME in page["text"]
    for code in "x = torch.rand(6, 8, 3)", "x.view(3, 6, 8)", "torch.zeros(9, 9).T.flatten()":
        assert f"{code} # {HOSTILE_TEXT}" in " ".join(page["text"].split())


def test_the_ledger_sorts_both_ways(seen):
    assert seen[HOSTILE_NAME, WIDE]["calls"] == [[10, 1], [1, 10]]
