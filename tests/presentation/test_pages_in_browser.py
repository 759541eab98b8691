"""Opens reports and vignettes, as local files, in headless Chromium."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

import ficpy

VIGNETTES = Path(__file__).resolve().parents[2] / "vignettes"
QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-sync"]
SMALL_VIGNETTE = r"""# Small

$$
\frac{a}{b}
$$

```python
from IPython.display import Markdown
from matplotlib import pyplot

pyplot.plot([1, 2])
```

```python tags=["remove-input"]
Markdown(f"The product is **{6 * 7}**.")
```
"""


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if program is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs chromium on PATH")
    is_root = hasattr(os, "geteuid") and os.geteuid() == 0
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=program, args=QUIET, chromium_sandbox=not is_root
        )


def checked_text(browser, path):
    """The page's text, once it has passed the checks at desktop and phone widths."""
    page, requests, complaints = browser.new_page(offline=True), [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: complaints.append(message.text))  # Such as a refused load.
    page.goto(path.as_uri())
    for width in (1280, 375):
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        figures = page.evaluate("[...document.images].map(i => Math.min(i.naturalWidth, i.width))")
        assert min(figures) > 300
        # Only real mathematics lays out its elements as such; unknown tags would be inline.
        formulas = page.evaluate(
            "[...document.querySelectorAll('math[display=block]')]"
            ".map(m => [getComputedStyle(m).display, m.getBoundingClientRect().height > 10])"
        )
        assert set(map(tuple, formulas)) <= {("block math", True)}
    assert page.locator("math").count()
    assert not page.locator("script, merror").count()
    assert [url for url in requests if not url.startswith("data:")] == [path.as_uri()]
    assert not complaints
    text = page.inner_text("body")
    page.close()
    return text


def test_a_report_renders_offline_and_keeps_markup_as_text(
    browser, oddly_named, odd_name, tmp_path
):
    path = ficpy.fic(*oddly_named).report(
        tmp_path / "report.html",
        title=odd_name,
        baselines=ficpy.compare(*oddly_named, methods=["wide", "lasso"]),
        cross_check=ficpy.cross_check(*oddly_named[:2]),
    )
    text = checked_text(browser, path)
    assert text.startswith(odd_name)
    assert f"Model: {oddly_named[0]}" in text
    assert "Other methods" in text
    assert "glmnet" in text


def test_a_vignette_renders_offline_with_its_numbers_computed(browser, tmp_path):
    source = tmp_path / "small.md"
    source.write_text(SMALL_VIGNETTE)
    command = [sys.executable, VIGNETTES / "render.py", source, "--output", tmp_path]
    subprocess.run(command, check=True)
    text = checked_text(browser, tmp_path / "small.html")
    assert "The product is 42." in text
    assert "6 * 7" not in text
    assert "Line2D" not in text


@pytest.mark.parametrize("name", sorted(path.stem for path in VIGNETTES.glob("*.md")))
def test_a_built_vignette_renders_offline(browser, name):
    path = VIGNETTES / "html" / f"{name}.html"
    if not path.exists():
        pytest.skip("run make vignettes first")
    text = checked_text(browser, path)
    assert "$" not in text
    assert "Warning" not in text
