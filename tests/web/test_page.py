"""The page, in Chromium."""

import asyncio
import csv
import io
import re
import shutil
import ssl
import subprocess
from contextlib import contextmanager, suppress
from functools import partial

import numpy as np
import pytest
from anyio.from_thread import start_blocking_portal
from PIL import Image
from playwright.sync_api import expect, sync_playwright

import searchannot
from searchannot.outputs import read_annotations

CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
TOKEN = "a-token-for-these-tests"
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
    with browser.new_context(viewport={"width": 1366, "height": 650}, ignore_https_errors=True) as context:
        page, faults = context.new_page(), []
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda message: "Content Security" in message.text and faults.append(message.text))
        page.on("request", lambda request: "//127.0.0.1:" in request.url or faults.append(request.url))
        yield page
    assert not faults


def shown(page, state=""):
    return page.locator(f".keywords li{state} .text")


def at(page, name):
    """Wait for a picture's review."""
    expect(page.get_by_role("heading", level=1)).to_have_text(name)
    expect(page.locator(".review")).to_have_attribute("aria-busy", "false")


def decided(folder):
    standing = searchannot.Collection(folder).store.decisions.standing.values()
    return {decision.id: (decision.accepted, decision.rejected, decision.confirmed) for decision in standing}


def keywords_in(path):
    return {row.id: [keyword.text for keyword in row.keywords] for row in read_annotations(path)}


def test_a_dropped_picture_gets_keywords_with_reasons(page, serve, original, sample, hostile):
    Image.open(sample / "views/chelsea.jpg").save(cat := io.BytesIO(), "TIFF")
    page.goto(serve(original).url)
    expect(page.get_by_role("heading", name="Drop in a picture")).to_be_visible()
    page.set_input_files("#files", {"name": "cat.tif", "mimeType": "image/tiff", "buffer": cat.getvalue()})
    explanation = searchannot.Collection(original).explain(cat.getvalue())
    expect(shown(page)).to_have_text([reason.keyword.text for reason in explanation.reasons])
    page.reload()
    at(page, "cat.tif")
    assert page.locator("figure img").evaluate("image => image.naturalWidth") == Image.open(cat).width
    last = [reason for reason in explanation.reasons if reason.holders][-1]
    shown(page).get_by_text(last.keyword.text, exact=True).click()
    expect(page.locator(".share").first).to_be_hidden()
    page.get_by_text("Scores and search settings").click()
    expect(page.locator(".share > b")).to_have_text([f"{share:.1%}" for share in (last.keyword.p1, last.keyword.p2)])
    expect(page.locator(".evidence li").first).to_have_attribute("data-id", last.neighbours[0].id)
    expect(page.locator(".evidence mark").first).to_have_text(re.compile("|".join(last.words), re.IGNORECASE))
    expect(page.locator('.near [data-id="extra/hostile.jpg"] .words')).to_have_text(hostile)
    expect(page.locator(".near li").nth(5)).to_have_attribute("data-id", explanation.neighbours[5].id)
    page.get_by_label("Order of the neighbours").select_option("cluster")
    expect(page.locator(".near h3").first).to_contain_text(explanation.clusters[0].names[0])
    assert page.title() == "cat.tif · searchannot"
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("() => document.documentElement.scrollWidth") <= 360


def test_the_photo_is_largest_and_stays_in_view(page, client):
    page.goto(client.url)
    at(page, "views/astronaut.jpg")
    page.locator(".near li").last.scroll_into_view_if_needed()
    expect(page.locator("figure img")).to_be_in_viewport(ratio=1)
    box = page.locator("figure").bounding_box()
    assert box["width"] * box["height"] > 0.38 * 1366 * 650
    page.keyboard.press("f")
    assert page.locator(".viewer img").bounding_box()["height"] == 650


def test_keys_that_are_pressed_while_a_picture_loads_decide_nothing_unseen(page, client):
    held = []
    page.route(
        "**/api/review*",
        lambda route: held.append(route) if page.locator("figure img").count() or held else route.continue_(),
    )
    page.goto(client.url)
    at(page, "views/astronaut.jpg")
    page.keyboard.press("ArrowRight")
    page.keyboard.type("axcnvacation\n")
    expect(page.locator("figure img")).to_have_count(0)
    for route in held:
        route.continue_()
    page.unroute("**/api/review*")
    expect(shown(page, ".accepted")).to_have_text(["vacation"])
    assert decided(client.folder) == {"views/brick.jpg": (("vacation",), (), False)}


def test_a_word_that_misses_the_box_decides_nothing(page, client):
    held = []
    page.route("**/api/collection*", lambda route: held.append(route), times=1)
    page.on("filechooser", lambda chooser: held.append(chooser))
    with page.expect_request("**/api/collection*"):
        page.goto(client.url)
    page.keyboard.type("nphoto")
    held.pop().continue_()
    at(page, "views/astronaut.jpg")
    page.keyboard.type("taxi\n")
    expect(page.locator("#toast")).to_contain_text("in no text box")
    page.keyboard.type("nNASA")
    page.get_by_role("button", name="Add", exact=True).click()
    page.keyboard.type("axle\nsuit")
    expect(shown(page, ".accepted")).to_have_text(["NASA", "axle"])
    page.get_by_label("Next picture").click()
    expect(page.locator("#toast")).to_contain_text("“suit” was still in the box")
    assert (decided(client.folder), held) == ({"views/astronaut.jpg": (("NASA", "axle"), (), False)}, [])


def test_a_slow_save_loses_no_click_and_holds_up_a_reload(page, client):
    held = []
    page.route("**/api/changes*", lambda route: held.append(route), times=1)
    page.on("dialog", lambda dialog: dialog.dismiss())
    page.goto(client.url)
    at(page, "views/astronaut.jpg")
    first, second, *_ = shown(page).all_text_contents()
    page.get_by_label(f"Accept {first}", exact=True).click()
    with page.expect_event("dialog"):
        page.evaluate("() => void setTimeout(() => location.reload())")
    page.get_by_label(f"Accept {second}", exact=True).hover()
    page.mouse.down()
    held.pop().continue_()
    expect(shown(page, ".accepted")).to_have_text([first])
    page.mouse.up()
    expect(shown(page, ".accepted")).to_have_text([first, second])


def test_a_failure_names_what_was_lost_and_stops_nothing_later(page, client):
    page.route("**/api/changes*", lambda route: route.abort(), times=1)
    page.goto(client.url)
    at(page, "views/astronaut.jpg")
    page.keyboard.type("nNASA\n")
    expect(page.locator("#toast")).to_contain_text("added “NASA” · views/astronaut.jpg")
    page.evaluate("() => { history.replaceState = () => { delete history.replaceState; throw Error('Too many') } }")
    page.get_by_label("Next picture").click()
    expect(page.locator("#toast")).to_have_text("Too many")
    page.get_by_label("Next picture").click()
    at(page, "views/brick.jpg")


def test_after_a_restart_on_a_changed_folder_a_word_goes_to_the_picture_shown(page, serve, folder, sample, tmp_path):
    (photos := tmp_path / "photos").mkdir()
    shutil.copy(sample / "views/coins.jpg", photos / "b.jpg")
    page.goto(f"{(client := serve(folder, photos, token=TOKEN)).url}/?token={TOKEN}")
    at(page, "photos/b.jpg")
    assert TOKEN not in page.url
    client.stop()
    expect(page.locator("#offline")).to_contain_text("does not answer")
    shutil.copy(sample / "views/brick.jpg", photos / "a.jpg")
    page.get_by_label("Add keywords").fill("drachma")
    serve(folder, photos, token=f"{TOKEN}-2", port=client.port)
    page.get_by_label("Token").fill(TOKEN)
    page.keyboard.press("Enter")
    expect(page.get_by_text("not this server's token")).to_be_visible()
    page.get_by_label("Token").fill(f"{client.url}/?token={TOKEN}-2")
    page.keyboard.press("Enter")
    page.get_by_role("button", name="Add", exact=True).click()
    expect(shown(page, ".accepted")).to_have_text(["drachma"])
    expect(page.locator(".position")).to_have_text("2 of 2")
    assert decided(folder) == {"photos/b.jpg": (("drachma",), (), False)}


def test_undo_and_redo_follow_the_curator_and_restore_the_order(page, client):
    page.goto(client.url)
    at(page, "views/astronaut.jpg")
    first, *_ = suggested = shown(page).all_text_contents()
    page.keyboard.press("x")
    page.keyboard.press("ArrowRight")
    page.keyboard.press("z")
    expect(page.locator("#toast")).to_contain_text(f"Undone: rejected “{first}”")
    at(page, "views/astronaut.jpg")
    assert (decided(client.folder), shown(page, ".open").all_text_contents()) == ({}, suggested)
    page.reload()
    at(page, "views/astronaut.jpg")
    page.keyboard.press("Shift+Z")
    expect(shown(page, ".rejected")).to_have_text([first])
    page.keyboard.type("nNASA, <i>suit</i>\n")
    page.get_by_label("Accept NASA").click()
    expect(shown(page, ".accepted")).to_have_text(["<i>suit</i>"])
    page.get_by_role("link", name="Pictures").click()
    page.get_by_role("button", name="Undo").click()
    expect(shown(page, ".accepted")).to_have_text(["NASA", "<i>suit</i>"])
    assert decided(client.folder) == {"views/astronaut.jpg": (("NASA", "<i>suit</i>"), (first,), False)}


def test_undo_takes_back_a_withdrawal_and_leaves_other_peoples_decisions(page, client, sample):
    Image.open(sample / "views/brick.jpg").save(wall := io.BytesIO(), "PNG")
    name = searchannot.Collection(client.folder).decide(wall.getvalue(), accept=["kiln"], confirm=True).confirmed_as
    page.goto(f"{client.url}/#review?id={name}")
    page.get_by_label("Reject kiln").click()
    expect(page.locator("#toast")).to_contain_text("Withdrawn from the collection, as it has no accepted keyword")
    searchannot.Collection(client.folder).decide(wall.getvalue(), accept=["mortar"])
    expect(shown(page, ".accepted")).to_have_text(["mortar"])
    page.keyboard.press("z")
    expect(page.locator(".title .badge")).to_have_text("Confirmed")
    wanted = searchannot.Decisions(("kiln", "mortar"), (), name)
    assert searchannot.Collection(client.folder).decisions(wall.getvalue()) == wanted


def test_confirm_takes_the_word_in_the_box_and_a_double_click_is_one(page, client):
    page.goto(client.url)
    at(page, "views/astronaut.jpg")
    page.keyboard.type("n" + "long " * 50 + "\n")
    expect(page.locator("#toast")).to_contain_text("from 1 to 100 characters")
    page.get_by_label("Add keywords").fill("Washington, D.C.")
    page.get_by_role("button", name="Add as one").click()
    page.get_by_label("Add keywords").fill('"Houston, Texas", NASA')
    page.get_by_label("Next picture").click()
    at(page, "views/brick.jpg")
    expect(page.get_by_label("Add keywords")).to_be_empty()
    page.get_by_label("Previous picture").click()
    at(page, "views/astronaut.jpg")
    page.get_by_role("button", name="Confirm").dblclick()
    expect(page.locator(".title .badge")).to_have_text("Confirmed")
    page.keyboard.press("c")
    page.locator(".keywords li.open .no").first.dblclick()
    expect(shown(page, ".rejected")).to_have_count(1)
    [(accepted, rejected, confirmed)] = decided(client.folder).values()
    assert (accepted, len(rejected), confirmed) == (("Washington, D.C.", "Houston, Texas", "NASA"), 1, True)


def test_a_batch_result_is_reviewed_as_written_and_what_is_exported_was_shown(page, serve, folder, sample, tmp_path):
    photos = shutil.copytree(sample / "views", tmp_path / "photos")
    searchannot.annotate(photos, folder, result := tmp_path / "result.jsonl", top=14)
    written = keywords_in(result)["photos/astronaut.jpg"]
    page.goto(serve(folder, photos, result).url)
    expect(shown(page)).to_have_text(written)
    page.keyboard.press("x")
    page.keyboard.type("nNASA\n")
    expect(shown(page)).to_have_text([*written, "NASA"])
    wanted = ["NASA", *shown(page, ".open").all_text_contents()]
    searchannot.annotate(photos, folder, longer := tmp_path / "longer.jsonl", top=20)
    for annotations in (result, longer):
        assert (
            keywords_in(searchannot.export(annotations, "csv", collection=folder).path)["photos/astronaut.jpg"]
            == wanted
        )
    reviewed = searchannot.export(result, "csv", collection=folder, reviewed=True).path
    assert keywords_in(reviewed) == {"photos/astronaut.jpg": ["NASA"]}

    page.get_by_role("button", name="Export").click()
    page.get_by_role("button", name="Preview sidecars").click()
    expect(page.locator(".result")).to_contain_text("would be: 1 created")
    assert not list(photos.glob("*.xmp"))
    page.get_by_role("button", name="Write 1 sidecar").click()
    expect(page.locator(".result")).to_have_text("Sidecars: 1 created.")
    assert [(path.name, b"NASA" in path.read_bytes()) for path in photos.glob("*.xmp")] == [("astronaut.jpg.xmp", True)]
    page.get_by_label("Everything").check()
    with page.expect_download() as download:
        page.get_by_role("button", name="Download CSV").click()
    rows = list(csv.DictReader(io.StringIO(download.value.path().read_text("utf-8-sig"))))
    assert [(row["id"], row["keywords"].split("; ")) for row in rows] == list(
        (keywords_in(result) | {"photos/astronaut.jpg": wanted}).items()
    )


def test_sliders_and_marks_change_the_result_and_outlast_a_reload(page, client, sample):
    collection, photo = searchannot.Collection(client.folder), sample / "views/astronaut.jpg"

    def expect_scores(**options):
        keywords = collection.annotate(photo, **options).keywords
        expect(page.locator(".keywords .score")).to_have_text([f"{keyword.score:.2f}" for keyword in keywords])

    page.goto(client.url)
    page.get_by_text("Scores and search settings").click()
    page.get_by_label("λ cutoff").fill("0.01")
    page.get_by_label("ω mix").fill("0.2")
    expect(page.locator("#mined")).to_have_text(f"{collection.explain(photo, similarity_cutoff=0.01).mined} neighbours")
    expect_scores(similarity_cutoff=0.01, omega=0.2)
    name = (tile := page.locator(".near .neighbour").first).get_attribute("data-id")
    tile.get_by_label("Not relevant").click()
    page.locator(".near .neighbour a").nth(3).click()
    expect(page.get_by_role("heading", level=1)).to_contain_text("reference/")
    page.go_back()
    page.reload()
    expect(page.locator(".group", has_text="Not relevant").locator("li")).to_have_attribute("data-id", name)
    expect(page.get_by_label("ω mix")).to_have_value("0.2")
    expect_scores(similarity_cutoff=0.01, omega=0.2, irrelevant=[name])
    page.get_by_label("Page budget").fill("0")
    expect(page).to_have_url(re.compile("io_budget=1"))
    page.get_by_role("button", name="Reset").click()
    expect_scores(irrelevant=[name])


def test_the_work_is_counted_and_opens_where_it_was_left(page, client, sample):
    names = sorted(f"views/{path.name}" for path in (sample / "views").iterdir())
    searchannot.Collection(client.folder).decide(sample / names[1], accept=["wall"], confirm=True)
    page.goto(client.url)
    at(page, names[0])
    count = shown(page).count()
    page.keyboard.type("x" * (count + 2))
    expect(page.locator(".progress")).to_have_text(f"2 of {len(names)} done")
    expect(shown(page, ".rejected")).to_have_count(count)
    page.keyboard.press("u")
    at(page, names[2])
    page.get_by_label("Show").select_option("undecided")
    expect(page.locator(".position")).to_have_text(f"1 of {len(names) - 2}")
    page.keyboard.press("ArrowRight")
    at(page, names[3])
    page.locator(".near .neighbour a").first.click()
    expect(page.get_by_role("heading", level=1)).not_to_have_text(names[3])
    page.goto("about:blank")
    page.goto(client.url)
    at(page, names[3])
    expect(page.get_by_label("Show")).to_have_value("undecided")


def test_a_large_search_keeps_its_total_page_and_scroll_position(page, serve, topics, tmp_path):
    folder = shutil.copytree(topics.collection, tmp_path / "collection")
    page.goto((client := serve(folder)).url)
    expect(page.locator(".drop")).to_be_visible()
    total = client.get("/api/find?keyword=heron").json()["total"]
    assert total >= sum("heron" in own for own in topics.own)
    page.keyboard.type("/heron\n")
    expect(page.get_by_role("heading", level=1)).to_contain_text(f"{total} pictures")
    page.get_by_label("Next page").click()
    expect(page.get_by_label("Page", exact=True)).to_have_value("2")
    (tile := page.locator("a.tile").last).scroll_into_view_if_needed()
    name, scroll = tile.locator(".name").text_content(), page.evaluate("() => scrollY")
    tile.click()
    expect(page.locator(".position")).to_have_text(f"120 of {total}")
    page.keyboard.type("nheron\n")
    page.get_by_label("Next picture").click()
    expect(page.locator(".position")).to_have_text(f"121 of {total}")
    for again in (page.go_back, page.reload):
        again()
        expect(tile.locator(".name")).to_have_text(name)
        assert page.evaluate("() => scrollY") == pytest.approx(scroll, abs=30)
    assert scroll > 100
    searchannot.remove(name, folder)
    expect(tile.locator(".name")).not_to_have_text(name)


def test_a_list_that_is_still_being_read_is_followed_and_resumed(page, serve, original, sample):
    photos = [sample / f"views/{name}.jpg" for name in ("brick", "coins")]

    def arrive(photo):
        client.post(f"/api/uploads?review=true&name={photo.name}", content=photo.read_bytes())

    page.goto((client := serve(original, photos[0])).url)
    expect(page.locator(".position")).to_have_text("1 of 1")
    arrive(photos[1])
    expect(page.locator(".position")).to_have_text("1 of 2")
    page.keyboard.press("ArrowRight")
    at(page, "coins.jpg")
    page.goto("about:blank")
    client.stop()
    (client := serve(original, photos[0], port=client.port)).intake.is_listing = True
    page.goto(client.url)
    expect(page.get_by_text("Reading the pictures")).to_be_visible()
    arrive(photos[1])
    expect(page.locator(".position")).to_have_text("2 of 2")


def test_one_keyword_is_decided_over_a_grid(page, client):
    page.goto(f"{client.url}/#browse?of=list")
    names = page.locator("a.tile .name")
    page.locator(".tick").nth(1).click()
    page.locator(".tick").nth(3).click(modifiers=["Shift"])
    page.get_by_label("Keyword for the selected").fill("archive")
    page.get_by_role("button", name="Accept for 3 pictures").click()
    expect(page.locator(".tile b")).to_have_text(["archive"] * 3)
    accepted = dict.fromkeys(names.all_text_contents()[1:4], (("archive",), (), False))
    page.get_by_role("button", name="Select these").click()
    page.get_by_role("button", name="Reject for").click()
    expect(page.locator(".tile b")).to_have_count(0)
    assert decided(client.folder) == dict.fromkeys(names.all_text_contents(), ((), ("archive",), False))
    page.keyboard.press("z")
    expect(page.locator(".tile b")).to_have_count(3)
    assert decided(client.folder) == accepted
    page.locator(".tick").first.click()
    page.get_by_label("Keyword for the selected").fill('NASA, "Houston, Texas"')
    page.get_by_role("button", name="Accept for 1 picture").click()
    expect(page.locator(".tile").first.locator("b")).to_have_text(["NASA", "Houston, Texas"])


def test_a_result_of_mine_shows_the_own_text_and_what_is_new(page, serve, original, tmp_path):
    searchannot.mine(original, result := tmp_path / "mined.jsonl")
    row = next(row for row in read_annotations(result) if len({keyword.new for keyword in row.keywords}) == 2)
    page.goto(f"{serve(original, result).url}/#review?id={row.id}")
    expect(page.locator(".keywords li:has(.badge) .text")).to_have_text([k.text for k in row.keywords if k.new])
    expect(page.locator(".own")).to_contain_text(row.location.file.with_suffix(".txt").read_text().strip())


def test_concepts_lead_to_pictures_and_those_to_their_review(page, client):
    page.goto(f"{client.url}/#concepts")
    page.get_by_label("Filter by keyword").fill("sauc")
    page.locator(".chip.match").click()
    expect(page.locator("[data-origin=text] .words").first).to_contain_text("saucer")
    page.locator("[data-origin=mined] a").first.click()
    expect(page.locator(".keywords")).to_contain_text("saucer")
    page.keyboard.type("/zebra\n")
    expect(page.get_by_text("No pictures")).to_be_visible()


def test_dropped_files_are_sorted_and_the_unreadable_say_why(page, serve, original, sample):
    page.goto(serve(original).url)
    expect(page.locator(".drop")).to_be_visible()
    good = {"IMG_10.jpg": "coins", "IMG_2.jpg": "brick", "._IMG_2.jpg": "rocket"}
    files = {name: (sample / f"views/{view}.jpg").read_bytes() for name, view in good.items()}
    files |= {"a.jpg": b"no picture", "b.jpg": bytes(2 << 20)}
    page.set_input_files("#files", [{"name": n, "mimeType": "image/jpeg", "buffer": b} for n, b in files.items()])
    expect(page.locator("#toast")).to_contain_text(re.compile("a.jpg.*not an image.*b.jpg.*limit of 1 MB"))
    at(page, "IMG_2.jpg")
    expect(page.locator(".position")).to_have_text("1 of 2")


@contextmanager
def tls_proxy(port, folder):
    """Yield the port of a proxy that ends TLS and passes all else on, as nginx can be told to."""
    key, certificate = folder / "key.pem", folder / "certificate.pem"
    making = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=127.0.0.1"]
    subprocess.run([*making, "-keyout", key, "-out", certificate], check=True, capture_output=True)
    (context := ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)).load_cert_chain(certificate, key)

    async def pump(reader, writer):
        with suppress(OSError):
            while content := await reader.read(1 << 16):
                writer.write(content)
        writer.close()

    async def join(reader, writer):
        inner_reader, inner_writer = await asyncio.open_connection("127.0.0.1", port)
        await asyncio.gather(pump(reader, inner_writer), pump(inner_reader, writer))

    with start_blocking_portal() as portal:
        proxy = portal.call(partial(asyncio.start_server, join, "127.0.0.1", 0, ssl=context))
        yield proxy.sockets[0].getsockname()[1]
        portal.call(proxy.close)


@pytest.mark.skipif(not shutil.which("openssl"), reason="OpenSSL is not on PATH")
def test_vectors_and_the_docs_behind_a_token_and_a_tls_proxy(page, serve, vectors, tmp_path):
    np.save(tmp_path / "query.npy", vectors[1][45])
    with tls_proxy(serve(vectors[0], token=TOKEN).port, tmp_path) as port:
        page.goto(f"https://127.0.0.1:{port}/?token={TOKEN}")
        expect(page.get_by_role("heading", name="Drop in a vector")).to_be_visible()
        assert [(cookie["secure"], cookie["httpOnly"]) for cookie in page.context.cookies()] == [(True, True)]
        page.set_input_files("#files", tmp_path / "query.npy")
        expect(shown(page).first).to_have_text("blue")
        page.goto(f"https://127.0.0.1:{port}/docs")
        expect(page.get_by_role("heading", name="/api/batch")).to_be_visible()


def test_a_page_of_another_origin_can_neither_decide_nor_see(page, serve, client, original):
    target = client.url
    page.route(
        "http://127.0.0.1:*/other", lambda route: route.fulfill(content_type="text/html", body="<p>Another site")
    )
    page.goto(f"{serve(original).url}/other")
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
    assert not decided(client.folder)
