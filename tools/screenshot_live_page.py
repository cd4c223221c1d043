"""Take the README's picture of the live page, from a real server under real traffic.

    python -m tools.screenshot_live_page [--gearshift PROGRAM] [--output FILE] [-- MODEL OPTION...]

The clients change their kind of text now and then, which is what makes experts move.
"""

import argparse
import itertools
import json
import re
import shutil
import subprocess
import sys
import threading
import time
import urllib.request
from pathlib import Path

from playwright.sync_api import expect, sync_playwright

ROOT = Path(__file__).resolve().parent.parent
GRANITE = ["granite=ibm-granite/granite-3.1-1b-a400m-instruct", "--ranks", "2", "--weights", "q8"]
QUESTION = "Why does a car need more than one gear? Answer briefly."
TOPICS = [
    ["Write a C++ function that reverses a list.", "Write SQL that finds the top customers."],
    ["Erzähle ein Märchen über einen Fuchs.", "Beschreibe einen Herbsttag in München."],
    ["List the squares from 11 to 40.", "Continue: 1, 1, 2, 3, 5, 8, 13, 21,"],
]


def address_of(server: subprocess.Popen[str]) -> str:
    """Waits for the line that has it, and passes the server's log on."""
    assert server.stderr is not None
    for line in server.stderr:
        sys.stderr.write(line)
        if found := re.search(r"http://\S+", line):
            threading.Thread(
                target=sys.stderr.writelines, args=[server.stderr], daemon=True
            ).start()
            return found[0].rstrip("/")
    sys.exit("the server ended before it listened")


def send_requests(address: str, client: int, topic_seconds: float, done: threading.Event) -> None:
    with urllib.request.urlopen(f"{address}/v1/models") as models:
        model = json.load(models)["data"][0]["id"]
    start = time.monotonic()
    for turn in itertools.count(client):
        prompts = TOPICS[int((time.monotonic() - start) / topic_seconds) % len(TOPICS)]
        body = {
            "model": model,
            "messages": [{"role": "user", "content": prompts[turn % len(prompts)]}],
            "max_tokens": 16 + 8 * (turn % 5),
        }
        headers = {"Content-Type": "application/json"}
        path = f"{address}/v1/chat/completions"
        with urllib.request.urlopen(
            urllib.request.Request(path, json.dumps(body).encode(), headers)
        ) as reply:
            reply.read()
        if done.wait(0.3 * (turn % 4)):
            return


def watch(address: str, arguments: argparse.Namespace) -> None:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(
            viewport={"width": 1360, "height": 960}, color_scheme=arguments.theme
        )
        page.goto(address)
        page.fill("#message", QUESTION)
        page.press("#message", "Enter")
        page.wait_for_timeout(1000 * arguments.seconds)
        expect(page.locator("#send")).to_have_text("Send", timeout=600_000)
        page.locator("#message").blur()
        page.screenshot(path=arguments.output)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("serve", nargs="*", default=GRANITE, help="arguments of gearshift serve")
    parser.add_argument("--gearshift", type=Path, default=ROOT / "build/bin/gearshift")
    parser.add_argument("--output", type=Path, default=ROOT / "docs/guide/live-page.png")
    parser.add_argument("--seconds", type=float, default=115)
    parser.add_argument("--clients", type=int, default=6)
    parser.add_argument("--theme", choices=["light", "dark"], default="light")
    arguments = parser.parse_args()

    command = [arguments.gearshift, "serve", *arguments.serve, "--port", "0"]
    done = threading.Event()
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            address = address_of(server)
            for client in range(arguments.clients):
                settings = (address, client, arguments.seconds / len(TOPICS), done)
                threading.Thread(target=send_requests, args=settings, daemon=True).start()
            watch(address, arguments)
        finally:
            done.set()
            server.terminate()
            server.wait()
    print(f"Wrote {arguments.output}")


if __name__ == "__main__":
    main()
