"""The live page in a browser: on a real server, and on made-up replies for rare states."""

import json
import re

import numpy as np
import pytest
import small_checkpoints as small
from playwright.sync_api import expect
from report_page import ReportPage, chromium, number
from serving import Server

KEY = "sk-open-sesame"
HOSTILE_NAME = "<script>alert(1)<\\script><img src onerror>\"'&amp;#%41+?"
HOSTILE_TEXT = '</p><img src="http://127.0.0.1:9/x" onerror="alert(1)"><script>alert(2)</script>'
expect.set_options(timeout=60_000)


class LivePage(ReportPage):
    """It complains of any request that leaves the server, and of anything that the page logs."""

    def __init__(self, browser, server):
        super().__init__(browser, offline=False)
        self.url = f"{server.url.rstrip('/')}/"
        self.page.on("dialog", lambda dialog: self.complaints.append(dialog.message))

    def _check_request(self, request):
        if not request.url.removeprefix("blob:").startswith(self.url):
            self.complaints.append(f"requested {request.url}")

    def shows(self, selector, text):
        expect(self.page.locator(selector).last).to_contain_text(text)

    def unlock(self, key=KEY):
        expect(self.page.locator("#key")).to_be_focused()
        self.page.keyboard.type(f"{key}\n")

    def start(self, figures=None):
        """`figures` is a function that stands in for the server's /live."""
        if figures:
            self.page.route("**/live", lambda route: route.fulfill(json=figures()))
        self.page.goto(self.url)
        if not figures:
            self.unlock()
        self.shows("#state", "Live")
        return self

    def say(self, text):
        self.page.fill("#message", text)
        with self.page.expect_request("**/completions") as sent:
            self.page.press("#message", "Enter")
        return sent.value.post_data_json

    def cards(self):
        found = self.page.eval_on_selector_all(
            "#cards section",
            "all => all.map(({children}) => [...children].map(x => x.textContent))",
        )
        return {title: figures for title, figures, _ in found}


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture(scope="module")
def server(serve, tmp_path_factory, tiny_moe):
    model = small.write("granitemoe", tmp_path_factory.mktemp("model"))
    models = (f"{HOSTILE_NAME}={model}", f"tensors={tiny_moe / 'model.onnx'}")
    options = ("--threads", 1, "--context", 192)
    with serve(*models, *options, key=KEY, env={"GEARSHIFT_API_KEY": KEY}) as running:
        yield running


@pytest.fixture
def tab(browser, server):
    opened = LivePage(browser, server)
    yield opened
    opened.page.close()
    # The browser itself logs each refusal.
    assert [each for each in opened.complaints if "Failed to load resource" not in each] == []


def test_the_key_guards_all_but_a_page_without_data(server):
    wrong = {"Authorization": "Bearer wrong"}
    page, locked = server.get("/"), server.get("/", wrong)
    assert (page.status, locked.status, locked.body) == (200, 401, page.body)
    assert [server.get(path, wrong).status for path in ("/live", "/live/load")] == [401, 401]
    policy = page.headers["Content-Security-Policy"]
    assert all(f"{part} 'none'" in policy for part in ("default-src", "frame-ancestors"))
    assert "unsafe" not in policy
    assert server.get("/live/load?model=other").status == 404


def test_a_visit_by_keyboard_with_hostile_words(tab, server, gearshift, tmp_path):
    tab.page.goto(tab.url)
    tab.unlock("guess")
    tab.shows("#unlock .error", "wrong")
    assert not tab.page.is_visible("main")
    tab.unlock()
    tab.shows("#state", "Live")
    assert tab.texts("#models button") == [HOSTILE_NAME, "tensors"]

    request = tab.say(HOSTILE_TEXT)
    assert request["model"] == HOSTILE_NAME
    tab.shows(".assistant .hint", re.compile(r"^\d+ tokens?"))
    tokens = int(tab.text(".assistant .hint").split()[0])
    assert tokens == server.metric("generation_tokens_total") > 0
    assert tab.texts(".user") == [HOSTILE_TEXT]
    tab.say("x" * 400)
    tab.shows(".assistant .error", "192")
    assert tab.page.locator("img, body script").count() == 1

    expect(tab.page.locator("#experts canvas")).to_be_visible()
    assert list(tab.cards()) == [
        "Throughput",
        "Time to first token",
        "Time between tokens",
        "Queue",
        "KV cache",
        "Gear hits",
    ]
    with tab.page.expect_download() as download:
        tab.page.press("#download", "Enter")
    download.value.save_as(tmp_path / "load.db")
    cells = gearshift.json("hotspot", "show", "load.db", "--stage", "prefill")["cells"]
    config = small.config_of("granitemoe")
    assert len(cells) == config["num_hidden_layers"] * config["num_local_experts"]
    choices = config["num_hidden_layers"] * config["num_experts_per_tok"]
    assert sum(cell["load"] for cell in cells) == choices * server.metric("prompt_tokens_total")

    tab.page.press("#models button >> nth=1", "Space")
    assert list(tab.cards())[:3] == ["Throughput", "Latency", "Queue"]
    assert not tab.page.is_visible("#chat")
    tab.page.keyboard.press("Shift+Tab")
    tab.page.keyboard.press("Enter")
    assert tab.texts(".user")[0] == HOSTILE_TEXT


def test_the_page_tells_when_the_server_is_gone_and_when_it_is_back(browser, gearshift, tiny_moe):
    def serve(name, port):
        model = f"{name}={tiny_moe / 'model.onnx'}"
        return Server([gearshift.program, "serve", model, "--threads", 1, "--port", port])

    with serve("first", 0) as first:
        tab = LivePage(browser, first)
        tab.page.goto(tab.url)
        tab.shows("#state", "Live")
    tab.shows("#notice", "does not answer")
    with serve("other", first.port):
        tab.shows("#models", "other")
        tab.shows("#state", "Live")
    tab.page.close()


def made_up(seconds=0.0, **parts):
    model = {"name": "made-up", "ready": True, "kind": "chat", "metrics": {}} | parts
    return {"uptime_seconds": seconds, "draining": False, "models": [model]}


def test_rates_and_means_come_from_the_growth_of_counters(tab):
    ticks = iter(range(500, 1000, 2))

    def figures():
        t = next(ticks)
        metrics = {
            "generation_tokens_total": 40 * t + 9999,
            "prompt_tokens_total": 300 * t,
            "time_to_first_token_seconds_sum": 0.75 * t + 777,
            "time_to_first_token_seconds_count": 3 * t,
            "num_requests_running": 5,
            "num_requests_waiting": 2,
            "kv_cache_usage_perc": 0.31,
            "prefix_cache_hits_total": 60,
            "prefix_cache_queries_total": 100,
        }
        gears = {
            "hits": 9 * t - 4000,
            "misses": t + 4000,
            "list": [{"shape": HOSTILE_TEXT, "hits": 7}],
        }
        return made_up(t, metrics=metrics, gears=gears)

    tab.start(figures).shows("#cards", "40tokens/s")
    cards = tab.cards()
    assert cards.pop("Gear hits").startswith("90%of runs")
    assert cards == {
        "Throughput": "40tokens/s · 300 prompt",
        "Time to first token": "250 msmean",
        "Queue": "5running · 2 waiting",
        "KV cache": "31%in use · 60% prefix hits",
    }
    assert tab.texts("#gears li span") == [HOSTILE_TEXT]


LOAD = np.random.default_rng(0).integers(10, 99, (3, 8))
EXPERTS = {
    "layers": 3,
    "experts": 8,
    "ranks": 2,
    "load": LOAD.ravel().tolist(),
    "placement": [7, 1, 2, 3, 4, 5, 6, 0] * 3,
    "windows": [{"age_seconds": age, "imbalance": 1 + age / 100} for age in range(50, 0, -5)],
    "rebalances": [
        {"age_seconds": 45, "moves": 6, "before": 1.5, "after": 1.25, "pause_seconds": 0.02},
        {
            "age_seconds": 15,
            "moves": 2,
            "before": 1.25,
            "after": 1,
            "pause_seconds": 0.004,
            "moved": [8, 15],
        },
    ],
}


def test_the_heat_map_and_its_rebalances(tab):
    answer = made_up(experts=EXPERTS)
    tab.start(lambda: answer)
    tab.page.route("**/live", lambda _: None)  # Nothing is drawn anew meanwhile.
    facts = tab.point_at(1, 7, section="experts")
    assert (facts["Expert"], facts["Rank"], number(facts["Load"])) == ("0", "1", LOAD[1, 0])

    def places(selector, name):
        return tab.page.eval_on_selector_all(
            selector, f"all => all.map(x => x.{name}.baseVal.value)"
        )

    (left,), (width,) = places("#experts .frame", "x"), places("#experts .frame", "width")
    assert [round(8 * (x - left) / width) for x in places(".outline", "x")] == [0, 7]
    start, end = places("#balance .tick", "x1")
    ages = [60 * (end - x) / (end - start) for x in places(".rebalance", "x1")]
    assert ages == pytest.approx([45, 15])
    newest = {"When": "15 s ago", "Moves": "2", "Imbalance": "1.250 → 1.000", "Pause": "4 ms"}
    assert tab.table("rebalances")[0] == newest


def test_dark_and_narrow_with_experts_on_a_device(tab):
    on_device = {
        "places": ["cpu", "device"],
        "placement": [0, 1, 2, 3, 4, 5, 6, 7, -1, -1, -1, -1] * 3,
    }
    tab.page.emulate_media(color_scheme="dark")
    tab.page.set_viewport_size({"width": 340, "height": 700})
    tab.start(lambda: made_up(name="m" * 256, experts=EXPERTS | on_device))
    assert tab.page.locator(".outline").count() == 2 * 3
    assert tab.page.evaluate("document.documentElement.scrollWidth") == 340
    assert tab.pixels("experts")[..., :3].max(axis=-1).min() < 100


def test_a_conversation_keeps_what_was_answered_and_tells_how_a_stream_failed(tab):
    def stream(*events):
        body = "".join(f"data: {e if e == '[DONE]' else json.dumps(e)}\n\n" for e in events)
        tab.page.route("**/completions", lambda route: route.fulfill(body=body), times=1)

    def delta(**parts):
        return {"choices": [{"delta": parts}]}

    tab.start(made_up)
    stream(
        delta(reasoning_content="<b>hm"), delta(content=HOSTILE_TEXT), delta(content="!"), "[DONE]"
    )
    tab.say("one")
    tab.shows(".assistant .hint", "token")
    assert tab.texts(".reasoning, .assistant .text") == ["<b>hm", f"{HOSTILE_TEXT}!"]
    stream({"error": {"message": HOSTILE_TEXT}})
    tab.say("two")
    tab.shows(".assistant .error", HOSTILE_TEXT)
    stream(delta(content="half"))
    messages = tab.say("three")["messages"]
    assert [each["content"] for each in messages] == ["one", f"{HOSTILE_TEXT}!", "three"]
    tab.shows(".assistant .error", "connection to the server was lost")

    tab.page.click("#clear")
    tab.page.route("**/completions", lambda _: None)
    assert len(tab.say("four")["messages"]) == 1
    tab.shows("#send", "Stop")
    tab.page.keyboard.press("Escape")
    tab.shows(".assistant .hint", "Stopped")
