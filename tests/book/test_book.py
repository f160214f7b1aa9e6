"""The book as deployment builds it, read in a real browser on a phone-sized screen, offline."""

import csv
import os
import re
import subprocess
import sys
from functools import cache, partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread
from urllib.parse import unquote, urlsplit

import pytest
import yaml
from bs4 import BeautifulSoup
from playwright.sync_api import expect

from gcnpt_lib.experiment import ROOT, book

TOC = yaml.safe_load((ROOT / "_toc.yml").read_text(encoding="utf-8"))
QUIZZES = yaml.safe_load((ROOT / "book/quizzes.yml").read_text(encoding="utf-8"))
PAGES = [TOC["root"], *(entry["file"] for part in TOC["parts"] for entry in part["chapters"])]
CHAPTERS = [page for page in PAGES if page.startswith("notebooks/")]
INTERACTIVE_CHAPTERS = tuple(f"notebooks/{number:02}-" for number in (2, 4, 9, 10, 15))
REPOSITORY_URL = "https://github.com/OWNER/REPOSITORY"  # written into the pages, never fetched
PHONE = {"width": 360, "height": 740}

# Elements outside the viewport, unless they are to its right in a container that scrolls.
FIND_OVERFLOWING = """() => [...document.querySelectorAll("article *")].filter(element => {
    const {left, right} = element.getBoundingClientRect();
    if (left >= -1 && right <= innerWidth + 1) return false;
    if (!element.checkVisibility() || element.closest("mjx-assistive-mml")) return false;
    for (let box = element.parentElement; box.tagName != "ARTICLE"; box = box.parentElement)
        if (left >= -1 && /auto|scroll/.test(getComputedStyle(box).overflowX)) return false;
    return true;
}).slice(0, 3).map(element => element.outerHTML.slice(0, 200))"""
# True if exactly those scroll containers that overflow have a visible label.
HAS_SCROLL_HINTS = """() => [...document.querySelectorAll(
        "article :is(div:has(> table), div.math, div.math mjx-container, pre)")]
    .filter(box => box.checkVisibility() && /auto|scroll/.test(getComputedStyle(box).overflowX))
    .every(box => box.scrollWidth > box.clientWidth + 1
        === getComputedStyle(box, "::before").content.includes("Scroll"))"""
# The lowest WCAG contrast ratio of any text in these elements. A canvas blends the backgrounds.
GET_MIN_CONTRAST = """elements => {
    const canvas = new OffscreenCanvas(1, 1).getContext("2d", {willReadFrequently: true});
    const getLuminance = colors => {
        for (canvas.fillStyle of ["white", ...colors]) canvas.fillRect(0, 0, 1, 1);
        const [r, g, b] = [...canvas.getImageData(0, 0, 1, 1).data].map(value => value / 255)
            .map(c => c <= 0.04045 ? c / 12.92 : ((c + 0.055) / 1.055) ** 2.4);
        return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
    };
    return Math.min(...elements.filter(e => e.textContent.trim()).map(element => {
        const backgrounds = [];
        for (let e = element; e; e = e.parentElement)
            backgrounds.unshift(getComputedStyle(e).backgroundColor);
        const text = getLuminance([...backgrounds, getComputedStyle(element).color]);
        return Math.max(text / getLuminance(backgrounds), getLuminance(backgrounds) / text);
    }));
}"""
GET_DRAWING = "f => [...f.shadowRoot.querySelectorAll('svg, table')].map(e => e.innerHTML).join()"

TIMEOUT = 120_000  # milliseconds; typesetting a chapter is slow on a busy machine
expect.set_options(timeout=TIMEOUT)


class QuietHandler(SimpleHTTPRequestHandler):
    def log_message(self, *arguments):
        pass


@cache
def parse_html(path):
    return BeautifulSoup(path.read_text(encoding="utf-8"), "html.parser")


def resolve_link(path, href):
    """Return the file and the element id that `href` refers to from the page at `path`."""
    url = urlsplit(href)
    return (path.parent / unquote(url.path)).resolve() if url.path else path, unquote(url.fragment)


@pytest.fixture(scope="module")
def html_directory(tmp_path_factory):
    source = tmp_path_factory.mktemp("book")
    book.copy_sources(ROOT, source)
    command = [sys.executable, ROOT / ".github/fill_address.py", REPOSITORY_URL, "abc123"]
    subprocess.run(command, cwd=source, check=True)
    return book.build(source, source / "_build").parent


@pytest.fixture(scope="module")
def base_url(html_directory):
    handler = partial(QuietHandler, directory=html_directory)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.fixture(scope="module")
def shared_tab(browser, base_url):
    """One tab, so that scripts are compiled once, and the list of its errors."""
    tab, errors = browser.new_page(viewport=PHONE, reduced_motion="reduce"), []
    tab.set_default_timeout(TIMEOUT)
    tab.on("request", lambda request: request.url.startswith(base_url) or errors.append(request))
    tab.on("response", lambda response: response.status >= 400 and errors.append(response.url))
    tab.on("pageerror", lambda error: errors.append(error.message))
    tab.on("console", lambda message: message.type == "error" and errors.append(message.text))
    return tab, errors


@pytest.fixture
def tab(shared_tab):
    """Fails its test on a console error, a missing file or a request to another host."""
    tab, errors = shared_tab
    errors.clear()
    tab.emulate_media(color_scheme="light")
    yield tab
    assert errors == []


@pytest.fixture
def dark_tab(tab):
    tab.emulate_media(color_scheme="dark")
    return tab


def test_toc_for_each_notebook_has_an_entry():
    assert sorted(f"notebooks/{path.stem}" for path in ROOT.glob("notebooks/*.ipynb")) == CHAPTERS


@pytest.mark.parametrize("page", PAGES)
def test_internal_links_on_each_page_resolve(html_directory, page):
    path = html_directory / f"{page}.html"
    hrefs = [link["href"] for link in parse_html(path).select("a[href]")]
    internal_hrefs = [href for href in hrefs if not urlsplit(href).scheme]
    assert internal_hrefs
    for href in internal_hrefs:
        target, element_id = resolve_link(path, href)
        assert target.is_file(), href
        assert not element_id or parse_html(target).find(id=element_id), href


@pytest.mark.parametrize("page", PAGES)
def test_page_on_a_phone_fits_and_responds(tab, base_url, page):
    tab.goto(f"{base_url}/{page}.html")
    expect(tab.locator("article h1")).to_be_visible()

    for summary, content in [("Hint", "p"), ("Solution", "pre")]:
        disclosures = tab.locator(f"details:has(> summary:text-is('{summary}'))").all()
        assert len(disclosures) >= (3 if page in CHAPTERS else 0)
        for details in disclosures:
            expect(details.locator(content).first).to_be_hidden()
            details.locator("summary").press("Enter")
            expect(details.locator(content).first).to_be_visible()

    expect(tab.locator("article .math:not(:has(mjx-container))")).to_have_count(0)
    # MathJax marks bad syntax as an error, but only colours an unknown command red.
    assert tab.locator("mjx-merror, mjx-mtext[style*='red']").all_text_contents() == []

    invalid = "images => images.filter(i => !i.naturalWidth || !i.alt || i.alt.endsWith('.png'))"
    assert tab.locator("article img").evaluate_all(f"{invalid}.map(i => i.src)") == []

    assert tab.evaluate(FIND_OVERFLOWING) == []
    assert tab.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
    tab.wait_for_function(HAS_SCROLL_HINTS)

    figures = tab.locator("xpath=//article//*[starts-with(local-name(), 'gcnpt-')]").all()
    assert figures or not page.startswith(INTERACTIVE_CHAPTERS)
    for figure in figures:
        expect(figure.get_by_role("status")).not_to_be_empty()
        control = figure.locator("input[type=range]:visible, input:checked, select").first
        drawings = set()
        for key in ["ArrowUp", "ArrowDown", "ArrowDown"]:  # changes the value, whatever it was
            control.press(key)
            drawings.add(figure.evaluate(GET_DRAWING))
        assert len(drawings) > 1


@pytest.mark.parametrize("page", PAGES)
def test_text_of_each_page_has_no_negative_zero(html_directory, page):
    elements = parse_html(html_directory / f"{page}.html").select("article :is(td, p, .output pre)")
    pattern = re.compile(r"(?<![\w.])[-−]0\.0+(?!\d)")
    assert [element.text for element in elements if pattern.search(element.text)] == []


@pytest.mark.parametrize(
    ("page", "selector"),
    [
        ("book/teaching", "table"),
        ("book/equations", "mjx-container"),
        ("notebooks/23-contrastive-learning", "mjx-container"),  # its equations have no tag
        ("notebooks/23-contrastive-learning", "span.kn"),  # an import statement
    ],
)
def test_wide_content_on_a_phone_scrolls_under_a_hint(tab, base_url, page, selector):
    tab.goto(f"{base_url}/{page}.html")
    container = tab.locator(f".is-scrollable:has({selector})").first
    assert "Scroll" in container.evaluate("box => getComputedStyle(box, '::before').content")
    container.press("ArrowRight")
    tab.wait_for_function("box => box.scrollLeft > 0", arg=container.element_handle())
    assert tab.url.endswith(f"{page}.html")


@pytest.mark.parametrize("page", ["book/welcome", "book/datasets", "notebooks/15-results"])
def test_wide_tables_when_scrolled_keep_their_row_names_in_view(tab, base_url, page):
    tab.goto(f"{base_url}/{page}.html")
    tab.wait_for_function(HAS_SCROLL_HINTS)
    containers = tab.locator(".is-scrollable:has(> table)").all()
    assert containers
    for container in containers:
        container.evaluate("box => box.scrollTo({left: box.scrollWidth, behavior: 'instant'})")
        box, cell = container.bounding_box(), container.locator("tbody tr > *").first.bounding_box()
        assert cell["x"] == pytest.approx(box["x"], abs=1)
        assert cell["width"] <= 0.6 * box["width"]


def test_printed_output_on_a_phone_wraps(tab, base_url):
    tab.goto(f"{base_url}/notebooks/22-other-layers.html")
    outputs = tab.locator(".output.stream pre")
    overflows = outputs.evaluate_all("boxes => boxes.map(box => box.scrollWidth - box.clientWidth)")
    assert max(overflows) <= 1


def test_results_on_the_welcome_page_on_a_phone_take_one_line_each(tab, base_url):
    tab.goto(f"{base_url}/book/welcome.html")
    tab.wait_for_function(HAS_SCROLL_HINTS)
    line_counts = tab.locator("#the-result td p").evaluate_all(
        "cells => cells.map(p => p.offsetHeight / parseFloat(getComputedStyle(p).lineHeight))"
    )
    assert round(max(line_counts)) == 1


def test_headings_on_a_phone_shrink_with_each_level(tab, base_url):
    tab.goto(f"{base_url}/book/teaching.html")
    get_font_size = "heading => parseFloat(getComputedStyle(heading).fontSize)"
    sizes = [tab.locator(f"article h{level}").first.evaluate(get_font_size) for level in (1, 2, 3)]
    assert sizes[0] > sizes[1] > sizes[2]


def test_equations_page_for_each_name_links_to_reference_and_source(html_directory):
    path = html_directory / "book/equations.html"
    names = [code for code in parse_html(path).select("article code") if "gcnpt_lib." in code.text]
    assert len(names) >= 8
    for name in names:
        assert name.parent.name == "a", f"{name.text} has no entry in the reference"
        reference, entry_id = resolve_link(path, name.parent["href"])
        description = parse_html(reference).find(id=entry_id).find_next_sibling("dd")
        assert description.text.strip(), f"{name.text} has no description"
        link = parse_html(reference).find(id=entry_id).select_one("a:has(.viewcode-link)")
        assert link, f"{name.text} has no link to its source"
        source, block_id = resolve_link(reference, link["href"])
        definition = rf"(def|class)\s+{name.text.rpartition('.')[2]}\b"
        assert re.search(definition, parse_html(source).find(id=block_id).text)


def test_source_reached_from_an_equation_in_dark_mode_is_legible(dark_tab, base_url):
    dark_tab.goto(f"{base_url}/book/equations.html")
    dark_tab.get_by_role("link", name="gcnpt_lib.pretext.Denoising").click()
    dark_tab.locator("dt:target").get_by_text("[source]").click()
    expect(dark_tab.locator(".viewcode-block:target")).to_contain_text("class Denoising")
    expect(dark_tab.locator("html")).to_have_attribute("data-theme", "dark")
    tokens = dark_tab.locator(".viewcode-block:target span")
    assert 4.5 <= tokens.evaluate_all(GET_MIN_CONTRAST) <= 21


def test_download_link_in_chapter_15_gives_the_published_runs(tab, base_url):
    tab.goto(f"{base_url}/notebooks/15-results.html")
    with tab.expect_download() as download:
        tab.locator("a.download", has_text="runs.csv").first.click()
    assert download.value.path().read_bytes() == (ROOT / "book/results/runs.csv").read_bytes()


def test_walk_in_chapter_2_when_p_changes_stays_the_same(tab, base_url):
    tab.goto(f"{base_url}/notebooks/02-random-walks.html")
    figure = tab.locator("gcnpt-biased-walks")
    statuses = []
    for p in ("0.25", "4"):
        figure.get_by_role("radiogroup", name="Return p").get_by_label(p, exact=True).check()
        statuses.append(figure.get_by_role("status").inner_text().split("Next:"))
    walks, probabilities = zip(*statuses, strict=True)
    assert walks[0] == walks[1]
    assert probabilities[0] != probabilities[1]


@pytest.mark.parametrize(
    ("query", "number"), [("betweenness", 9), ("Closeness", 9), ("linear probe", 2), ("GIN", 22)]
)
def test_search_for_a_term_lists_its_chapter_first(tab, base_url, query, number):
    tab.goto(f"{base_url}/search.html?q={query}")
    first_result = tab.locator("#search-results li a").first
    expect(first_result).to_have_attribute("href", re.compile(f"notebooks/{number:02}-"))


@pytest.mark.parametrize(
    ("variant", "query"),
    [
        ("neighbor", "neighbour"),
        ("Neighborhood explosion", "neighbourhood explosion"),
        ("over-smoothing", "oversmoothing"),
    ],
)
def test_search_for_a_variant_spelling_gives_the_same_results(tab, base_url, variant, query):
    def get_results(text):
        tab.goto(f"{base_url}/search.html?q={text}")
        expect(tab.locator(".search-summary")).to_contain_text("Search finished")
        return tab.locator("#search-results li > a").evaluate_all("links => links.map(a => a.href)")

    assert get_results(variant) == get_results(query) != []


def test_search_for_betweenness_omits_pages_with_only_between(tab, base_url, html_directory):
    tab.goto(f"{base_url}/search.html?q=betweenness")
    expect(tab.locator(".search-summary")).to_contain_text("Search finished")
    for link in tab.locator("#search-results li > a").all():
        path, _ = resolve_link(html_directory / "search.html", link.get_attribute("href"))
        assert "betweenness" in parse_html(path).select_one("article").text.lower(), path


def test_one_hour_path_at_each_stop_links_to_the_next(tab, base_url):
    tab.goto(f"{base_url}/book/welcome.html")
    links = tab.locator("tr", has_text="An hour").get_by_role("link")
    stops = links.evaluate_all("links => links.map(link => link.href)")
    assert len(stops) > 1
    links.first.click()
    for number, stop in enumerate(stops, start=1):
        tab.wait_for_url(stop)
        note = tab.locator("#summary .reading-path")
        expect(note).to_contain_text(f"stop {number} of {len(stops)}")
        note.get_by_role("link").click()
    tab.wait_for_url("**/welcome.html#choose-a-path")


def test_citation_when_clicked_shows_its_entry(tab, base_url):
    tab.goto(f"{base_url}/notebooks/04-message-passing.html")
    tab.get_by_role("link", name="Kipf and Welling").first.click()
    expect(tab.locator("li:target")).to_contain_text("Kipf and Max Welling")
    expect(tab.locator("li:target")).to_be_in_viewport(ratio=0.9)


@pytest.mark.parametrize("page", CHAPTERS)
def test_citations_in_each_chapter_link_to_an_entry_of_that_year(html_directory, page):
    path = html_directory / f"{page}.html"
    for link in parse_html(path).select("article a[href*='bibliography.html']"):
        bibliography, entry_id = resolve_link(path, link["href"])
        assert entry_id, f"{link.text!r} needs a first author and a year"
        assert re.search(r"\d{4}", link.text)[0] in parse_html(bibliography).find(id=entry_id).text


@pytest.mark.parametrize("part", [p for p in TOC["parts"] if p.get("numbered")], ids=list(QUIZZES))
def test_quiz_answered_by_keyboard_marks_itself(dark_tab, base_url, part):
    dark_tab.goto(f"{base_url}/{part['chapters'][-1]['file']}.html")
    questions, form = QUIZZES[part["caption"]], dark_tab.locator("form.quiz")
    fieldsets, status, count = form.get_by_role("group"), form.get_by_role("status"), len(questions)

    def select_option(index, text):
        fieldsets.nth(index).get_by_label(str(text), exact=True).press("Space")

    select_option(0, next(iter(questions[0]["distractors"])))
    for index in range(2, count):
        select_option(index, questions[index]["answer"])
    dark_tab.keyboard.press("Tab")  # from the last question to the button
    dark_tab.keyboard.press("Enter")
    expect(status).to_have_text(f"{count - 2} of {count} correct. Try again: 1, 2.")
    expect(form.locator(".verdict")).to_have_text(
        ["Not yet.", "Not answered.", *["Correct."] * (count - 2)]
    )
    expect(form.get_by_text(questions[0]["explanation"])).to_be_hidden()
    assert 4.5 <= form.locator("legend, label, p, button").evaluate_all(GET_MIN_CONTRAST) <= 21

    for index in range(2):
        select_option(index, questions[index]["answer"])
    form.get_by_role("button").press("Enter")
    expect(status).to_have_text(f"{count} of {count} correct.")
    expect(form.get_by_text(questions[0]["explanation"])).to_be_visible()


def test_quiz_after_a_wrong_answer_gives_its_reason_and_keeps_the_score(tab, base_url):
    first, second, *_ = questions = QUIZZES["Graphs and embeddings"]
    tab.goto(f"{base_url}/notebooks/03-why-gnns.html")
    tab.evaluate("sessionStorage.clear()")
    tab.goto(f"{base_url}/notebooks/03-why-gnns.html")
    form = tab.locator("form.quiz")
    form.get_by_label(second["answer"], exact=True).check()
    for option, reason in first["distractors"].items():
        form.get_by_label(option, exact=True).check()
        form.get_by_role("button").click()
        expect(form.locator(".reason:visible")).to_have_text([reason])
    form.get_by_role("link").first.click()
    expect(tab.locator(f"#{first['section']}:target > h2")).to_be_in_viewport()
    tab.go_back()
    expect(form.get_by_role("status")).to_contain_text(f"1 of {len(questions)} correct.")
    expect(form.get_by_label(option, exact=True)).to_be_checked()
    expect(form.locator(".reason:visible")).to_have_text([reason])
    tab.evaluate("sessionStorage.clear()")


@pytest.mark.skipif(sys.platform == "win32", reason="the example needs a POSIX shell")
def test_bipartite_example_in_your_files_labels_users_and_items(tmp_path):
    page = (ROOT / "book/your-files.md").read_text(encoding="utf-8")
    [script] = [s for s in re.findall(r"(?s)```bash\n(.*?)```", page) if "--bipartite" in s]
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.defpath}"}
    subprocess.run(["sh", "-ec", script], cwd=tmp_path, env=environment, check=True)
    rows = csv.DictReader((tmp_path / "predictions.csv").read_text(encoding="utf-8").splitlines())
    expected = {f"{side}:{index}" for side in ("user", "item") for index in range(1, 5)}
    assert {row["node"] for row in rows} == expected


def test_menu_on_a_phone_leads_to_a_chapter_and_a_section(tab, base_url):
    tab.goto(base_url)
    tab.wait_for_url(f"**/{PAGES[0]}.html")
    tab.locator(".primary-toggle:visible").first.click()
    tab.locator(f".bd-sidebar-primary a[href$='{CHAPTERS[0]}.html']").click()
    tab.wait_for_url(f"**/{CHAPTERS[0]}.html")
    tab.locator(".secondary-toggle:visible").first.click()
    tab.locator(".bd-sidebar-secondary a[href='#summary']").click()
    expect(tab.locator("dialog[open]")).to_have_count(0)
    expect(tab.locator("#summary h2")).to_be_in_viewport()


@pytest.mark.parametrize("page", CHAPTERS)
def test_repository_url_in_each_chapter_reaches_buttons_and_download(html_directory, page):
    document = parse_html(html_directory / f"{page}.html")
    links = " ".join(link["href"] for link in document.select("a[href]"))
    assert f"colab.research.google.com/github/OWNER/REPOSITORY/blob/published/{page}.ipynb" in links
    assert f"mybinder.org/v2/gh/OWNER/REPOSITORY/published?urlpath=lab/tree/{page}.ipynb" in links
    notebook = html_directory / "_sources" / f"{page}.ipynb"
    assert REPOSITORY_URL in notebook.read_text(encoding="utf-8")
