"""The page's main paths, in Chromium."""

import re
import shutil

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

import searchannot

CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="Chromium is not on PATH")
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    quiet = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=quiet)


@pytest.fixture
def page(browser):
    """It fails the test on a script's error, a breach of the content policy, or a request to another host."""
    with browser.new_context(viewport={"width": 1280, "height": 900}) as context:
        page, faults = context.new_page(), []
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda message: "Content Security" in message.text and faults.append(message.text))
        page.on("request", lambda request: "//127.0.0.1:" in request.url or faults.append(request.url))
        yield page
    assert not faults


def shown(page, state=""):
    return page.locator(f".keywords li{state} .text")


def settled(page):
    expect(page.locator(".review")).to_have_attribute("aria-busy", "false")


def test_a_dropped_picture_gets_keywords_with_reasons(page, serve, original, sample, hostile):
    cat = sample / "views/chelsea.jpg"
    page.goto(serve(original).url)
    expect(page.get_by_role("heading", name="Drop in a picture")).to_be_visible()
    page.evaluate(
        """(bytes) => {
            const dataTransfer = new DataTransfer();
            dataTransfer.items.add(new File([new Uint8Array(bytes)], "cat.jpg"));
            dispatchEvent(new DragEvent("drop", { dataTransfer }));
        }""",
        list(cat.read_bytes()),
    )
    explanation = searchannot.Collection(original).explain(cat)
    expect(shown(page)).to_have_text([reason.keyword.text for reason in explanation.reasons])
    expect(page.locator(".near")).to_contain_text(explanation.clusters[0].names[0])
    second = explanation.reasons[1]
    shown(page).nth(1).click()
    expect(page.locator(".share > b")).to_have_text(
        [f"{share:.1%}" for share in (second.keyword.p1, second.keyword.p2)]
    )
    expect(page.locator(".evidence li").first).to_have_attribute("data-id", second.neighbours[0].id)
    expect(page.locator(".evidence mark").first).to_have_text(re.compile("|".join(second.words), re.IGNORECASE))
    expect(page.locator('.near [data-id="extra/hostile.jpg"] .words')).to_have_text(hostile)
    assert page.title() == "cat.jpg · searchannot"
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("() => document.documentElement.scrollWidth") <= 360


def test_sliders_and_feedback_change_the_result(page, serve, original, sample):
    collection, coins = searchannot.Collection(original), sample / "views/coins.jpg"
    page.goto(serve(original).url)
    expect(page.locator(".drop")).to_be_visible()
    page.set_input_files("#files", coins)
    page.get_by_label("λ cutoff").fill("0.01")
    page.get_by_label("ω mix").fill("0.2")
    expect(page.locator("#mined")).to_have_text(f"{collection.explain(coins, similarity_cutoff=0.01).mined} neighbours")
    scores = [f"{k.score:.2f}" for k in collection.annotate(coins, similarity_cutoff=0.01, omega=0.2).keywords]
    expect(page.locator(".keywords .score")).to_have_text(scores)
    page.get_by_label("Page budget").fill("0")
    expect(page.locator("#pages")).to_have_text("1 page")
    page.get_by_role("button", name="Reset").click()
    settled(page)
    name = (tile := page.locator(".near .neighbour").first).get_attribute("data-id")
    tile.get_by_label("Not relevant").click()
    expect(page.locator(".group", has_text="Not relevant").locator("li")).to_have_attribute("data-id", name)
    after = collection.annotate(coins, irrelevant=[name]).keywords
    expect(page.locator(".keywords .score")).to_have_text([f"{keyword.score:.2f}" for keyword in after])


def test_a_folder_is_reviewed_by_keyboard_and_the_decisions_last(page, serve, folder, sample):
    client = serve(folder, sample / "views")
    page.goto(client.url)
    settled(page)
    first, second, *_ = shown(page).all_text_contents()
    page.keyboard.type("axaz")
    page.keyboard.type("nNASA, <i>suit</i>\n")
    page.keyboard.press("Escape")
    page.keyboard.press("c")
    expect(page.locator(".stepper .badge")).to_have_text("Confirmed")
    page.keyboard.press("ArrowRight")
    expect(page.get_by_role("heading", level=1)).to_have_text("views/brick.jpg")
    client.stop()
    expect(page.locator("#offline")).to_contain_text("does not answer")

    page.goto(serve(folder, sample / "views").url)
    expect(shown(page, ".accepted")).to_have_text([first, "NASA", "<i>suit</i>"])
    expect(shown(page, ".rejected")).to_have_text([second])
    page.get_by_label(f"Reject {second}").click()
    expect(shown(page, ".rejected")).to_have_count(0)
    page.get_by_role("button", name="Withdraw").click()
    expect(page.locator(".stepper .badge")).to_have_text("In progress")
    assert searchannot.Collection(folder).decisions(sample / "views/astronaut.jpg").confirmed_as is None


def test_undo_takes_back_a_withdrawal_and_leaves_other_peoples_decisions(page, serve, folder, sample):
    cat, client = sample / "views/brick.jpg", serve(folder)
    name = searchannot.Collection(folder).decide(cat, accept=["kiln"], confirm=True).confirmed_as
    page.goto(f"{client.url}/#review?id={name}")
    page.get_by_label("Accept kiln").click()
    expect(shown(page, ".accepted")).to_have_count(0)
    searchannot.Collection(folder).decide(cat, accept=["mortar"])
    expect(shown(page, ".accepted")).to_have_text(["mortar"])
    page.keyboard.press("z")
    expect(page.locator(".stepper .badge")).to_have_text("Confirmed")
    assert searchannot.Collection(folder).decisions(cat) == searchannot.Decisions(("mortar", "kiln"), (), name)


def test_dropped_files_outlast_a_look_at_a_neighbour(page, serve, original, sample):
    page.goto(serve(original).url)
    expect(page.locator(".drop")).to_be_visible()
    page.set_input_files("#files", [sample / "views/brick.jpg", sample / "views/coins.jpg"])
    page.locator(".near .neighbour a").first.click()
    expect(page.get_by_role("heading", level=1)).to_contain_text("reference/")
    page.go_back()
    expect(page.get_by_role("heading", level=1)).to_have_text("brick.jpg")


def test_concepts_lead_to_pictures_and_those_to_their_review(page, serve, original):
    page.goto(serve(original).url)
    page.get_by_role("link", name="Concepts").click()
    page.get_by_label("Filter by keyword").fill("sauc")
    page.locator(".chip.match").click()
    expect(page.locator("[data-origin=text] .words").first).to_contain_text("saucer")
    page.locator("[data-origin=mined] a").first.click()
    expect(page.locator(".keywords")).to_contain_text("saucer")
    page.keyboard.type("/zebra\n")
    expect(page.get_by_text("No picture has that keyword")).to_be_visible()


def test_an_unreadable_picture_says_why(page, serve, original):
    page.goto(serve(original).url)
    expect(page.locator(".drop")).to_be_visible()
    files = {"a.jpg": b"no picture", "b.jpg": bytes(2 << 20)}
    page.set_input_files("#files", [{"name": n, "mimeType": "image/jpeg", "buffer": b} for n, b in files.items()])
    expect(page.locator(".trouble")).to_contain_text("not an image")
    expect(page.locator("figure img")).to_have_attribute("src", "static/missing.svg")
    page.get_by_label("Next picture").click()
    expect(page.locator(".trouble")).to_contain_text("limit of 1 MB")


def test_vectors_behind_a_token_and_the_docs(page, serve, vectors, tmp_path):
    np.save(tmp_path / "query.npy", vectors[1][45])
    page.goto(url := serve(vectors[0], token="a-token-for-these-tests").url)
    page.get_by_label("Token").fill("wrong")
    page.keyboard.press("Enter")
    expect(page.get_by_text("not this server's token")).to_be_visible()
    page.get_by_label("Token").fill("a-token-for-these-tests")
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", name="Drop in a vector")).to_be_visible()
    page.set_input_files("#files", tmp_path / "query.npy")
    expect(shown(page).first).to_have_text("blue")
    page.goto(f"{url}/docs")
    expect(page.get_by_role("heading", name="/api/batch")).to_be_visible()


def test_a_page_of_another_origin_can_neither_decide_nor_see(page, serve, folder):
    target = serve(folder).url
    page.route(
        "http://127.0.0.1:*/other", lambda route: route.fulfill(content_type="text/html", body="<p>Another site")
    )
    page.goto(f"{serve(folder).url}/other")
    seen = page.evaluate(
        """async (target) => {
            const body = JSON.stringify({ id: "extra/gone.jpg", accept: ["spam"] });
            await fetch(`${target}/api/decisions`, { method: "POST", mode: "no-cors", body }).catch(() => {});
            const image = Object.assign(new Image(), { src: `${target}/api/image?id=extra/hostile.jpg` });
            return image.decode().then(() => true, () => false);
        }""",
        target,
    )
    assert not seen
    assert not searchannot.Collection(folder).store.decisions.revision
