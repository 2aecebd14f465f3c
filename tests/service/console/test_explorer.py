"""What someone does in the explorer when all is well."""

import re
from dataclasses import replace

from playwright.sync_api import expect

from tests.support.models import SMALL_CONFIG, write_model


def test_the_page_opens_on_a_user_and_shows_the_services_own_drawing(visit, server):
    explorer = visit(server)
    user = server.http.get("/users").json()["users"][0]
    expect(explorer("#tree-heading")).to_have_text(f"Interests of user {user}")
    assert explorer.listed() == server.recommended_ids(user_id=user)

    drawing = server.http.get(f"/users/{user}/interest-tree?format=svg").text
    shown = explorer("#canvas .node").evaluate_all("nodes => nodes.map(node => node.dataset.node)")
    assert shown == re.findall('data-node="([^"]+)"', drawing)
    with explorer.page.expect_download() as saving:
        explorer.button("Save SVG").click()
    assert saving.value.path().read_text() == drawing


def test_a_user_is_picked_searched_for_or_stepped_to(visit, server):
    explorer = visit(server, "#user=ann")
    explorer("#user").click()
    expect(explorer("#user-options li")).to_have_count(3)
    explorer.page.get_by_role("option", name="bo").click()
    assert explorer.listed() == server.recommended_ids(user_id="bo")
    expect(explorer("#tree-summary")).to_contain_text("the latest 12 of 20 events")

    explorer("#user").fill("SHOP")
    explorer.page.get_by_role("option", name="shop/4'2").click()
    expect(explorer.titles).to_have_text(["Black puzzle 5", "White spade 6"])

    explorer.button("Next user").click()
    expect(explorer("#user")).to_have_value("ann")
    explorer.settle()
    explorer.page.go_back()
    expect(explorer("#user")).to_have_value("shop/4'2")


def test_each_item_has_its_reason_and_pointing_at_it_lights_the_events_that_it_names(visit, server):
    explorer = visit(server, "#user=bo")
    items = server.recommend(user_id="bo", explain=True)["items"]
    expect(explorer(".why")).to_have_text([item["reason"]["text"] for item in items])
    named = {rank: ids for rank, item in enumerate(items) if (ids := item["reason"]["item_ids"])}
    assert len({tuple(ids) for ids in named.values()}) > 1
    for rank, ids in named.items():
        explorer.rows.nth(rank).locator(".words").hover()
        expect(explorer("#canvas .within .title", has_text=f" {ids[0]}")).to_have_count(1)
    lit = explorer("#canvas .lit")
    expect(lit.first.locator("rect")).to_have_css("fill", "rgb(245, 165, 36)")
    node = lit.first.get_attribute("data-node")

    explorer("h1").hover()
    expect(lit).to_have_count(0)
    explorer(f"#canvas [data-node='{node}'] rect").hover(position={"x": 4, "y": 4})
    expect(explorer.rows.nth(rank)).to_have_class("lit")


def test_each_interest_has_its_row_and_can_be_found_in_the_whole_history(visit, start_in_thread):
    server = start_in_thread()
    history = [str(step * 7 % 60 + 1) for step in range(100)]
    server.add_events("long", history)
    interests = server.http.get("/users/long/interests").json()["interests"]
    rows = [{"kind": "interest", "interest": number, "k": 6} for number in range(len(interests))]
    page = server.http.post("/page", json={"user_id": "long", "rows": rows}).json()["rows"]
    explorer = visit(server)
    expect(explorer(".interest h3")).to_have_text([interest["label"] for interest in interests])
    expect(explorer(".interest .name")).to_have_text([item["title"] for row in page for item in row["items"]])
    expect(explorer.titles).to_have_count(12)

    explorer.button("Show in history").last.click()
    expect(explorer.titles).to_have_count(100)
    explorer.page.reload()
    expect(explorer("#canvas .lit")).to_have_count(sum(item in interests[-1]["item_ids"] for item in history))
    expect(explorer("#canvas .lit rect").last).to_be_in_viewport()
    expect(explorer("#canvas .unread .title")).to_have_count(88)
    with explorer.page.expect_download() as saving:
        explorer.button("Save SVG").click()
    whole = server.http.get("/users/long/interest-tree?span=all&format=svg").text
    assert saving.value.path().read_text() == whole

    explorer.button("Latest").click()
    expect(explorer.titles).to_have_count(12)

    phone = visit(server, "#user=long&span=all", phone=True)
    expect(phone("#tree-summary")).to_contain_text("Scroll up")
    phone("#node-detail").scroll_into_view_if_needed()
    expect(phone("#canvas .node:has(.title) rect").last).to_be_in_viewport()


def test_a_trial_history_changes_the_tree_and_the_list_and_stores_nothing(visit, start_in_thread):
    server = start_in_thread()
    served = []
    server.service.served.add = lambda user, *_: served.append(user)
    server.add_events("ann", ["3", "8"])
    stored = server.http.get("/users/ann/history").json()
    explorer = visit(server, "#user=ann")
    before = explorer.listed()

    explorer.rows.first.locator(".add").click()
    expect(explorer.titles).to_have_count(3)
    explorer("#item").fill("guitar 43")
    explorer.page.get_by_role("option", name="Red guitar 43").click()
    expect(explorer("#canvas .tried .title")).to_have_count(2)
    expect(explorer.titles.last).to_have_text("Red guitar 43")
    after = explorer.listed()

    explorer.page.reload()
    expect(explorer("#trial li").last).to_contain_text("Red guitar 43")
    explorer.button("Remove Red guitar 43").click()
    expect(explorer.titles).to_have_count(3)
    explorer.button("Clear trial").click()
    assert explorer.listed() == before

    assert server.http.get("/users/ann/history").json() == stored
    assert after == server.recommended_ids(history=[*stored_events(stored), before[0], "43"]) != before
    server.recommend(user_id="ann")
    assert served == ["ann"], "only the list that the user got counts towards live quality"


def stored_events(history):
    return [{"item_id": event["item_id"], "timestamp": event["timestamp"]} for event in history["events"]]


def test_a_new_visitor_starts_from_popular_items_and_can_filter_by_category(visit, server):
    explorer = visit(server, "#user=ann")
    explorer.button("New visitor").click()
    assert explorer.listed() == server.recommended_ids(history=[])
    expect(explorer("#list-heading")).to_have_text("Popular now")
    expect(explorer("#tree-empty")).to_be_visible()

    explorer.rows.first.locator(".add").click()
    expect(explorer.titles).to_have_text(["Red spade 1"])
    explorer("#category").select_option("Music")
    assert explorer.listed() == server.recommended_ids(history=["1"], categories=["Music"])


def test_the_model_and_the_requests_time_are_shown(visit, start_in_thread, tmp_path):
    metrics = {"k": 10, "results": {"dht4rec": {"hit_rate": 0.25, "ndcg": 0.125}}}
    version = write_model(tmp_path / "models", record={"metrics": metrics})
    explorer = visit(start_in_thread(model=version))
    expect(explorer("#version")).to_have_text(version.name)
    expect(explorer("#device")).to_have_text("CPU · compiled")
    expect(explorer("#accuracy")).to_have_text("25.0% hits · NDCG 0.125")
    expect(explorer("#timing")).to_have_text(re.compile(r"[\d.]+ ms · \d+ ms round trip"))


def test_the_curl_gives_what_is_on_screen(visit, server):
    explorer = visit(server, "#user=shop%2F4%272&try=9&category=Toys")
    explorer("summary").click()
    reply = explorer.run_command("#curl")
    assert [item["item_id"] for item in reply["items"]] == explorer.listed()
    assert (reply["user_id"], reply["interest_tree"]["length"]) == ("shop/4'2", 3)


def test_a_window_of_200_events_stays_legible_and_can_be_travelled(visit, start_in_thread, tmp_path):
    server = start_in_thread(model=write_model(tmp_path / "models", config=replace(SMALL_CONFIG, window=200)))
    server.add_events("long", [str(step % 60 + 1) for step in range(200)])
    explorer = visit(server)
    events = explorer("#canvas .node:has(.title) rect")
    expect(events).to_have_count(200)
    expect(events.last).to_be_in_viewport()
    expect(events.first).not_to_be_in_viewport()
    width = events.last.bounding_box()["width"]
    assert width >= 30

    explorer.button("Zoom out").click()
    assert events.last.bounding_box()["width"] < width
    expect(events.last).to_be_in_viewport()
    explorer("#overview").click(position={"x": 2, "y": 10})
    expect(events.first).to_be_in_viewport()
    explorer("button.words").first.hover()
    expect(explorer("#canvas .lit rect").last).to_be_in_viewport()


def test_the_keyboard_alone_does_everything(visit, server):
    explorer = visit(server, "#user=ann")
    keyboard = explorer.page.keyboard

    def tab_to(selector):
        for _ in range(60):
            keyboard.press("Tab")
            if explorer(f"{selector}:focus").count():
                return
        raise AssertionError(f"Tab never reaches {selector}")

    tab_to("#user")
    keyboard.type("bo")
    keyboard.press("Enter")
    expect(explorer("#tree-heading")).to_have_text("Interests of user bo")

    tab_to(".node")
    lit = explorer("#canvas .lit")
    for key, node in [("Home", "0:0"), ("ArrowRight", "0:1"), ("ArrowUp", "1:0"), ("End", "0:11")]:
        keyboard.press(key)
        expect(lit).to_have_attribute("data-node", node)
    expect(explorer("#node-detail")).to_contain_text("racket 59")

    tab_to(".words")
    expect(explorer("#node-detail")).to_contain_text(explorer(".words:focus .name").text_content())
    tab_to(".add")
    keyboard.press("Enter")
    expect(explorer("#trial li")).to_have_count(1)
    explorer.settle()
    expect(explorer(".add:focus")).to_have_count(1)

    tab_to("#item")
    keyboard.type("kettle")
    expect(explorer("#item-options li")).to_have_count(8)
    keyboard.press("ArrowDown")
    second = explorer("#item-options li bdi").nth(1).text_content()
    keyboard.press("Enter")
    expect(explorer.titles.last).to_have_text(second)


def test_the_colours_follow_the_systems_theme(visit, server):
    explorer = visit(server, "#user=ann")

    def brightness(selector, style):
        colour = explorer(selector).first.evaluate(f"part => getComputedStyle(part).{style}")
        return sum(map(int, re.findall(r"\d+", colour))) / 3

    for scheme, sign in (("light", 1), ("dark", -1)):
        explorer.page.emulate_media(color_scheme=scheme)
        paper = brightness("#tree", "backgroundColor")
        for part, style in (("h2", "color"), ("#canvas .title", "fill"), ("#canvas .shade-5 rect", "fill")):
            assert sign * (paper - brightness(part, style)) > 140


def test_each_view_has_its_own_link_and_is_found_again_as_it_was_left(visit, server):
    console = visit(server, "#user=bo&category=Toys")
    for view in ("Scenarios", "Results"):
        console.page.get_by_role("link", name=view).click()
        console.settle()
        console.page.reload()
        expect(console(".view:visible")).to_have_id(view.lower())
        expect(console("nav [aria-current]")).to_have_text(view)
    console.page.go_back()
    console.page.go_back()
    expect(console("#category")).to_have_value("Toys")
    console.page.get_by_role("link", name="Results").click()
    expect(console("#explorer")).to_be_hidden()
    console.page.get_by_role("link", name="Explorer").click()
    expect(console("#tree-heading")).to_be_visible()
    expect(console("#user")).to_have_value("bo")
