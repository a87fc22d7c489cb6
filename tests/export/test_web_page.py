"""export/web in Chromium, compared with `Translator` and the Python interpreter on the same file."""

import json
import os
import random
import re
import shutil
import subprocess
import tarfile
from contextlib import contextmanager
from itertools import accumulate
from pathlib import Path

import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter
from email_text import EMAIL_LINES
from playwright.sync_api import expect, sync_playwright

from gnmt_tf.inference.backends.formats import TFLITE_FORMAT
from gnmt_tf.inference.input_splitting import split_input
from gnmt_tf.inference.translator import BUNDLED_MODEL, Translator
from gnmt_tf.limits import INPUT_BYTES
from gnmt_tf.text.rules.word_statistics import ABBREVIATIONS

WEB_DIRECTORY = Path(__file__).parents[2] / "export" / "web"
CHROMIUM_PATH = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
DESKTOP_VIEWPORT = {"width": 1200, "height": 700}
TRUNCATED_SENTENCE = "red " * 16  # the stored export repeats the word up to its length limit

pytestmark = pytest.mark.skipif(
    not (os.environ.get("GNMT_REQUIRE_BROWSER") or (CHROMIUM_PATH and (WEB_DIRECTORY / "node_modules").is_dir())),
    reason="needs Chromium on the PATH, and `npm ci --prefix export/web`",
)
expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def page_url(tmp_path_factory):
    command = ["node", WEB_DIRECTORY / "build.js", "--serve", "--output", tmp_path_factory.mktemp("web")]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield re.search(r"http://127\.0\.0\.1:\d+/", server.stdout.readline()).group()
        finally:
            server.terminate()


@pytest.fixture(scope="module")
def create_page(page_url):
    """Return a context manager for a blank page, which fails on an uncaught error or a request to another origin."""

    @contextmanager
    def create_checked_page():
        errors, urls = [], []
        with browser.new_page(viewport=DESKTOP_VIEWPORT, permissions=["clipboard-read", "clipboard-write"]) as page:
            page.on("pageerror", lambda error: errors.append(error))
            page.on("request", lambda request: urls.append(request.url))
            yield page
        assert not errors
        assert all(url.removeprefix("blob:").startswith(page_url) for url in urls)

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM_PATH)
        yield create_checked_page


@pytest.fixture(scope="module")
def offline_page(create_page, page_url, toy_tflite):
    """A page that is offline once loaded. Its bundled model is the toy one, whose words and cost are known."""
    with create_page() as page:
        page.route("**/en-de.tflite", lambda route: route.fulfill(path=toy_tflite))
        page.goto(page_url)
        expect(page.locator("#model-name")).to_have_text(BUNDLED_MODEL.name)
        page.context.set_offline(True)
        page.route(f"{page_url}**", lambda route: route.abort())  # unlike `set_offline`, this bypasses the HTTP cache
        yield page


@pytest.fixture
def page(offline_page):
    """Tests share one page, because loading dominates their cost."""
    yield offline_page
    offline_page.set_viewport_size(DESKTOP_VIEWPORT)
    translate_text(offline_page, "")
    if offline_page.is_visible("#use-bundled"):
        offline_page.click("#use-bundled")
        expect(offline_page.locator("#model-name")).to_have_text(BUNDLED_MODEL.name)


@pytest.fixture(scope="module")
def stored_tflite(tmp_path_factory):
    """A toy export of release 0.3.0, which has neither the text rules nor a checksum."""
    directory = tmp_path_factory.mktemp("stored")
    with tarfile.open(Path(__file__).parents[1] / "stored" / "release-0.3.0.tar.xz") as archive:
        archive.extract("int8.tflite", directory)
    return directory / "int8.tflite"


def read_translation(page):
    expect(page.locator("#target")).to_have_attribute("aria-busy", "false")
    return page.text_content("#target")


def translate_text(page, text):
    page.fill("#source", text)
    return read_translation(page)


def select_file(page, name, content):
    page.set_input_files("#file", {"name": name, "mimeType": "application/octet-stream", "buffer": content})


def open_model(page, path, name="own.tflite"):
    select_file(page, name, path.read_bytes())
    expect(page.locator("#model-name")).to_have_text(name)


def read_clipboard(page):
    return page.evaluate("navigator.clipboard.readText()")


def zero_middle_bytes(content):
    byte_count = min(100_000, len(content) // 4)
    return content[: len(content) // 2] + bytes(byte_count) + content[len(content) // 2 + byte_count :]


def assert_email_translations_agree(page, model_path):
    runner = Interpreter(str(model_path)).get_signature_runner("translate")
    rows = np.array([line.encode() for line in EMAIL_LINES], f"S{INPUT_BYTES}").view(np.uint8).reshape(-1, INPUT_BYTES)
    file_lines = [row.tobytes().rstrip(b"\0").decode() for row in runner(text=rows)["text"]]
    assert Translator.load(model_path, threads=1).translate(EMAIL_LINES) == file_lines

    browser_lines = translate_text(page, "\n".join(EMAIL_LINES)).split("\n")
    mismatches = [pair for pair in zip(browser_lines, file_lines, strict=True) if pair[0] != pair[1]]
    assert len(mismatches) <= 2, mismatches  # processors round differently, which can decide a near tie
    for line, spans in zip(browser_lines, EMAIL_LINES.values(), strict=True):
        assert all(line.count(span) == 1 for span in spans), line
    assert browser_lines[4].isupper()
    expect(page.get_by_role("alert")).to_be_empty()


def test_file_translator_and_browser_agree_on_email_text(page, toy_tflite):
    assert_email_translations_agree(page, toy_tflite)


def test_failed_downloads_are_retried_and_bundled_model_agrees_with_python(create_page, page_url):
    with create_page() as page:
        page.route("**/*.wasm", lambda route: route.abort(), times=1)
        page.route("**/en-de.tflite", lambda route: route.fulfill(status=503), times=1)
        page.goto(page_url)
        page.fill("#source", "1234")
        expect(page.get_by_role("alert")).to_contain_text(".wasm failed. Check your connection, and retry.")
        page.get_by_role("button", name="Retry").click()
        expect(page.get_by_role("alert")).to_contain_text("en-de.tflite failed. The server responded with status 503.")
        page.get_by_role("button", name="Retry").click()
        assert read_translation(page) == "1234"
        expect(page.get_by_role("button", name="Retry")).to_be_hidden()
        assert_email_translations_agree(page, BUNDLED_MODEL)


def test_input_is_split_at_the_same_offsets_as_in_python():
    fragments = [
        *["The house is small.", "Is it?", "“Yes!”", "No space.Here", "J. Smith", "well…", "one, two;", "and:", "word"],
        *["Zürich", "cafe\u0301", "🙂", "a\tb", "家は小さい。", "猫、犬", "यह घर है।", "كبير،", "3.14", "1 000 000"],
        *['<a title="Stop. Go, now">', "`a, b`", "{a, b}", "https://example.org/a?Query=1", "me@example.org"],
        *(f"{abbreviation.title()}." for abbreviation in ABBREVIATIONS.split()),
    ]
    rng = random.Random(0)
    texts = [" ".join(rng.choices(fragments, k=300)) for _ in range(4)]
    texts += ["understanding " * 100, "a" + "🙂" * 300, "家" * 400, "ab-" * 400, "e\u0301" * 400]
    cases = [(text, *options) for text in texts for options in [(INPUT_BYTES - 1, False), (100, False), (100, True)]]
    script = """
        import { json } from "node:stream/consumers";
        import { splitInput } from "./input-splitting.js";
        const getChunks = ([text, maxBytes, atEverySentence]) =>
            Array.from(splitInput(text, maxBytes, { atEverySentence }), (range) => text.slice(...range));
        console.log(JSON.stringify((await json(process.stdin)).map(getChunks)));
    """
    output = subprocess.check_output(["node", "--eval", script], input=json.dumps(cases).encode(), cwd=WEB_DIRECTORY)
    for (text, max_bytes, at_every_sentence), chunks in zip(cases, json.loads(output), strict=True):
        ranges = split_input(text, max_bytes, at_every_sentence=at_every_sentence)
        assert chunks == [text[start:end] for start, end in ranges]


def test_oversize_input_is_not_split_inside_an_identifier():
    text = "Start the service org.example.PolicyKit1 now."
    chunks = [text[start:end] for start, end in split_input(text, 35, at_every_sentence=False)]
    assert chunks == ["Start the service", "org.example.PolicyKit1 now."]


def test_oversize_line_matches_translator(page, toy_tflite):
    line = "old cat. big red dog. " * 50 + " small tree.  "
    assert [translate_text(page, line)] == Translator.load(toy_tflite, threads=1).translate([line])
    assert page.locator(".sentence").count() == 101


def test_stored_export_matches_translator_and_marks_truncation(page, stored_tflite):
    open_model(page, stored_tflite)
    lines = ["", "  old cat.\xa0 big\tred dog.\u2028small tree.", " ", "green bird.", ""]
    assert translate_text(page, "\n".join(lines)).split("\n") == Translator.load(stored_tflite).translate(lines)
    page.get_by_text("Hund rot groß!").click()
    assert page.evaluate("[...CSS.highlights.get('source')].join()") == "big\tred dog."
    expect(page.locator("#truncated")).to_be_hidden()

    translate_text(page, f"old cat.\n{TRUNCATED_SENTENCE}")
    assert page.locator(".sentence").evaluate_all("all => all.map(element => element.localName)") == ["span", "mark"]
    expect(page.locator("#truncated")).to_be_visible()


def test_keyboard_copies_result(page):
    page.focus("#source")
    page.keyboard.type("old cat.\nred dog.")
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.get_by_role("button", name="Copied")).to_be_focused()
    assert read_clipboard(page) == "Katze alt!\nHund rot!"

    translate_text(page, "big tree.")
    page.keyboard.press("Tab")
    page.keyboard.press("Tab")
    expect(page.get_by_role("region", name="German")).to_be_focused()
    page.keyboard.press("Control+a")
    page.keyboard.press("Control+c")
    assert read_clipboard(page) == "Baum groß!"


def test_arrow_keys_show_source_and_score_of_each_sentence(page, toy_tflite):
    sentences = ["green road.", "big red dog.", "old cat.", "small blue tree."]
    translate_text(page, "{} {} {}\n\n{}".format(*sentences))
    page.focus("#target")
    for sentence, (expected,) in zip(sentences, Translator.load(toy_tflite, threads=1).search(sentences), strict=True):
        page.keyboard.press("ArrowRight")
        expect(page.locator("[aria-current]")).to_have_text(expected.text)
        expect(page.locator("#details-source")).to_have_text(sentence)
        expect(page.locator("#details-score")).to_have_text(re.compile(r"^Score -?\d+\.\d+$"))
        assert float(page.text_content("#details-score").split()[1]) == pytest.approx(expected.score, abs=0.02)
        assert page.evaluate("[...CSS.highlights.get('source')].join()") == sentence
    page.keyboard.press("ArrowLeft")
    expect(page.locator("#details-source")).to_have_text(sentences[-2])
    page.keyboard.press("Escape")
    expect(page.locator("#details")).to_be_hidden()


def test_long_text_appears_incrementally_beside_its_source(page):
    # 5,000 words. The translation is longer than the source in the first half, and shorter in the second.
    sentences = ["red cat road old dog."] * 25 + ["green house small bird tree."] * 25
    paragraphs = [f"{index}\n{' '.join([sentence] * 20)}\n" for index, sentence in enumerate(sentences)]
    page.evaluate("text => navigator.clipboard.writeText(text)", "".join(paragraphs))
    page.evaluate("""() => {
        const target = document.querySelector("#target");
        const isInView = (element) => element?.checkVisibility() && element.getBoundingClientRect().bottom < innerHeight
            && element.getBoundingClientRect().top > 0;
        window.snapshots = [];
        window.observer = new MutationObserver(() => target.querySelector(".pending") && snapshots.push({
            progress: document.querySelector("progress").value,
            isProgressInView: isInView(document.querySelector("progress")),
            isSentenceInView: [...target.querySelectorAll(".sentence")].some(isInView),
        }));
        observer.observe(target, { childList: true, subtree: true });
    }""")
    page.focus("#source")
    page.keyboard.press("Control+v")
    page.get_by_role("button", name="Copy").click()  # before the translation is complete
    assert read_translation(page).count("!") == 1000
    expect(page.locator("#copy")).to_have_text("Copied")
    assert read_clipboard(page) == read_translation(page)
    _, *snapshots = page.evaluate("observer.disconnect(), snapshots")
    assert any(0 < one["progress"] < 1 and one["isSentenceInView"] for one in snapshots[:5])
    assert all(one["isProgressInView"] for one in snapshots)

    paragraph_offsets = [0, *accumulate(map(len, paragraphs))]
    for pane, index in [("#source-pane", 25), ("#target", 12), ("#source-pane", 49), ("#target", 0)]:
        page.dispatch_event(pane, "wheel")
        source_top, target_top = page.evaluate(
            """async ([selector, index, offset]) => {
                const range = new Range();
                range.setStart(document.querySelector("#source-mirror").firstChild, offset);
                range.setEnd(range.startContainer, offset + 1);
                const number = [...document.querySelectorAll(".sentence")].find((one) => one.textContent == index);
                const getTops = () => [range, number].map((one) => one.getBoundingClientRect().top);
                document.querySelector(selector).scrollBy(0, getTops()[+(selector === "#target")] - innerHeight / 2);
                await new Promise((resolve) => requestAnimationFrame(() => requestAnimationFrame(resolve)));
                return getTops();
            }""",
            [pane, index, paragraph_offsets[index]],
        )
        assert 0 < source_top < DESKTOP_VIEWPORT["height"]
        assert abs(source_top - target_top) < 100


def test_bundled_model_is_restored_in_one_click(page, stored_tflite):
    bundled_translation = translate_text(page, "OLD CAT.")
    open_model(page, stored_tflite)
    assert read_translation(page) != bundled_translation == "KATZE ALT!"
    page.get_by_role("button", name="Use bundled model").click()
    expect(page.locator("#target")).to_have_text(bundled_translation)
    expect(page.locator("#source")).to_have_value("OLD CAT.")
    expect(page.locator("#source-label")).to_have_text("English")


def test_small_screen_shows_result_and_markup_stays_text(page, toy_tflite):
    page.set_viewport_size({"width": 320, "height": 568})
    open_model(page, toy_tflite, "<img src=x>" + "long_name_" * 20 + ".tflite")
    assert "<img src=x>" in translate_text(page, "old <img src=x> cat.")
    page.click(".sentence")
    for selector in [".sentence", "#details", "#copy", "#source", "#use-bundled", ".button"]:
        expect(page.locator(selector)).to_be_in_viewport(ratio=0.99)
    assert page.evaluate("[document.documentElement.scrollWidth, document.documentElement.scrollHeight]") == [320, 568]
    assert page.locator("img").count() == 0


@pytest.mark.parametrize(
    ("model_fixture", "corrupt_content", "message"),
    [
        ("toy_tflite", lambda content: b"", "not a complete .tflite file"),
        ("toy_tflite", lambda content: content[: len(content) // 2], "not a complete .tflite file"),
        ("toy_tflite", lambda content: content.replace(b"\4\0\0\0gnmt\0", b"\4\0\0\0else\0"), "not a complete .tflite"),
        (
            "toy_tflite",
            lambda content: content.replace(b'"format": %d' % TFLITE_FORMAT, b'"format": %d' % (TFLITE_FORMAT + 1)),
            "Upgrade",
        ),
        ("toy_tflite", zero_middle_bytes, "It is corrupt: its checksum"),
        ("stored_tflite", zero_middle_bytes, "It is corrupt: a test translation failed"),
    ],
    ids=["empty", "truncated", "foreign", "newer", "zeroed", "zeroed_without_checksum"],
)
def test_invalid_file_is_rejected_and_active_model_stays(page, request, model_fixture, corrupt_content, message):
    select_file(page, "<b>.tflite", corrupt_content(request.getfixturevalue(model_fixture).read_bytes()))
    expect(page.get_by_role("alert")).to_contain_text("Could not open <b>.tflite.")
    expect(page.get_by_role("alert")).to_contain_text(message)
    expect(page.locator("#model-name")).to_have_text(BUNDLED_MODEL.name)
    assert translate_text(page, "old cat.") == "Katze alt!"
    expect(page.get_by_role("alert")).to_be_empty()


def test_failed_translation_is_reported_and_cannot_be_copied(page, toy_tflite):
    with page.expect_worker() as worker_info:
        open_model(page, toy_tflite)
    # The model receives an empty input, so its outputs are zeros, as after the failure of an operator.
    worker_info.value.evaluate("() => { TextEncoder.prototype.encode = () => new Uint8Array(); }")
    translate_text(page, "old cat.")
    expect(page.get_by_role("alert")).to_contain_text("Could not translate. The model's output is invalid")
    expect(page.locator("#status")).to_have_text("0% translated")
    page.click("#copy")
    expect(page.get_by_role("alert")).to_contain_text("Could not copy")


def test_long_text_runs_in_second_worker_after_file_changes(page, toy_tflite, tmp_path):
    if page.evaluate("navigator.hardwareConcurrency") < 2:
        pytest.skip("needs two cores")
    path = shutil.copy(toy_tflite, tmp_path / "changing.tflite")
    page.set_input_files("#file", path)
    expect(page.locator("#model-name")).to_have_text(path.name)
    path.write_bytes(b"overwritten")
    lines = [f"old cat {index}." for index in range(400)]
    with page.expect_worker() as worker_info:
        page.fill("#source", "\n".join(lines[:100]))
    worker_info.value.evaluate("() => { self.requestCount = 0; addEventListener('message', () => requestCount++); }")
    assert translate_text(page, "\n".join(lines)).split("\n") == Translator.load(toy_tflite).translate(lines)
    assert worker_info.value.evaluate("requestCount") > 1


def test_new_export_has_no_bool_output_for_the_page_to_patch(toy_tflite):
    outputs = Interpreter(str(toy_tflite)).get_output_details()
    assert {output["dtype"] for output in outputs} == {np.uint8, np.int32, np.float32}
