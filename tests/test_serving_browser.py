"""The page, in a real browser."""

import shutil

import pytest
from document_support import SAMPLES, find_xpath
from playwright.sync_api import expect, sync_playwright
from serving_support import HEBREW, copy_served_run, start_server

pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not installed")

TIMEOUT_MILLISECONDS = 120_000  # Long enough for a busy machine.
MARKUP = "The cat <img src=x onerror=alert(1)> plays."


@pytest.fixture(scope="module")
def browser():
    expect.set_options(timeout=TIMEOUT_MILLISECONDS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), timeout=TIMEOUT_MILLISECONDS)


@pytest.fixture
def page(browser):
    """A page that must send no request to another host, and must throw no error."""
    with browser.new_context() as context:
        context.set_default_timeout(TIMEOUT_MILLISECONDS)
        page, request_urls, errors = context.new_page(), [], []
        page.on("request", lambda request: request_urls.append(request.url))
        page.on("pageerror", lambda error: errors.append(error))
        yield page
    assert not errors and all(url.removeprefix("blob:").startswith("http://127.0.0.1:") for url in request_urls)


def translate_in_page(page, url, text):
    page.goto(url)
    expect(page.locator("#direction option")).to_have_count(2)
    page.locator("#text").fill(text)
    page.keyboard.press("Control+Enter")
    expect(page.locator("#rows textarea").first).to_be_focused()
    return page.locator("#rows textarea"), page.locator("#rows .state")


def download_document(page):
    with page.expect_download() as download:
        page.locator("#download").press("Enter")
    return download.value.suggested_filename, download.value.path().read_bytes()


def test_corrections_by_keyboard_persist_after_a_server_restart(page, shared, prepare, toy, tmp_path):
    run, text = (
        copy_served_run("gloss", shared, prepare, toy, tmp_path),
        f"The dog waits.\n\n{MARKUP}\nThe xylophone waits.",
    )
    with start_server(run) as server:
        text_areas, states = translate_in_page(page, server.url, text)
        expect(page.locator(".source").nth(1)).to_have_text(MARKUP)
        expect(page.locator(".doubts").nth(2)).to_contain_text("“xylophone”")
        draft_text = text_areas.first.input_value()
        dog = page.locator(".current .words").get_by_label("dog")
        expect(dog).to_be_visible()
        while not dog.evaluate("select => select === document.activeElement"):
            page.keyboard.press("Tab")
        page.keyboard.type("Warum")
        edited_text = text_areas.first.input_value()
        assert edited_text.startswith("Warum ")
        expect(states.first).to_have_text("Not saved yet")
        text_areas.first.press("Enter")
        expect(states.first).to_have_text("Saved")
        expect(text_areas.nth(1)).to_be_focused()
    text_areas.nth(1).fill("Misa </textarea><b> ludi.")
    page.keyboard.press("Enter")
    expect(states.nth(1)).to_contain_text("Not saved. The server does not answer.")
    with start_server(run, port=server.port):
        last = text_areas.last.input_value()
        assert download_document(page) == (
            "text.qaa.txt",
            f"{edited_text}\n\nMisa </textarea><b> ludi.\n{last}".encode(),
        )
        text_areas, states = translate_in_page(page, server.url, text)
        expect(states).to_have_text(["Saved", "Saved", ""])
        assert [text_area.input_value() for text_area in text_areas.all()] == [
            edited_text,
            "Misa </textarea><b> ludi.",
            last,
        ]
        assert page.locator("#rows img, #rows b").count() == 0
        page.get_by_role("button", name="Take back").click()
        expect(text_areas.first).to_have_value(draft_text)
        expect(states).to_have_text(["", "Saved", ""])
        expect(page.locator("#message")).to_contain_text(f"“{edited_text}” was taken back.")
        assert download_document(page)[1].startswith(f"{draft_text}\n".encode())


def test_a_dropped_document_from_right_to_left_on_a_phone(page, shared, prepare, toy, tmp_path):
    page.set_viewport_size({"width": 360, "height": 700})
    correction = "suvi veda".translate(HEBREW)
    with start_server(
        copy_served_run("hebrew", shared, prepare, toy, tmp_path), "--token", "a-token-for-the-tests"
    ) as server:
        text_areas, states = translate_in_page(page, server.url, "Xylophone " + "o" * 200)
        assert "token" not in page.url
        expect(text_areas.first).to_have_css("direction", "rtl")  # Though it starts with a Latin letter.
        assert page.evaluate("document.documentElement.scrollWidth") == 360
        page.locator("#file").set_input_files({"name": "a.pdf", "mimeType": "", "buffer": b"%PDF-1.7"})
        expect(page.locator("#message")).to_contain_text("cannot translate a PDF file")
        data_transfer = page.evaluate_handle(
            """bytes => {
                const carried = new DataTransfer();
                carried.items.add(new File([new Uint8Array(bytes)], "leaflet.docx"));
                return carried;
            }""",
            list((SAMPLES / "leaflet.docx").read_bytes()),
        )
        page.dispatch_event("h1", "drop", {"dataTransfer": data_transfer})
        expect(page.locator("#summary")).to_contain_text("leaflet.docx")
        text_areas.first.fill(correction)
        name, data = download_document(page)
        expect(states.first).to_have_text("Saved")
    assert name == "leaflet.qaa.docx"
    assert correction in "".join(find_xpath(data, "word/document.xml", "//w:t/text()"))
