"""Reads a profile, and holds it to the rules of the trace event format."""

import json
from collections import defaultdict
from decimal import Decimal


def not_json(word):
    raise AssertionError(f"{word} is not JSON")


class Trace:
    """`events` are the slices. Each also has its `process`, `track`, `end` and `parent`."""

    def __init__(self, path):
        text = path.read_bytes().decode("utf-8")
        data = json.loads(text, parse_float=Decimal, parse_constant=not_json)
        self.ranks = data["otherData"]["ranks"]
        notes = [event for event in data["traceEvents"] if event["ph"] == "M"]
        self.events = [event for event in data["traceEvents"] if event["ph"] == "X"]
        assert len(notes) + len(self.events) == len(data["traceEvents"])
        processes = {e["pid"]: e["args"]["name"] for e in notes if e["name"] == "process_name"}
        tracks = {e["tid"]: e["args"]["name"] for e in notes if e["name"] == "thread_name"}

        stacks = defaultdict(list)
        for event in self.events:
            assert min(event["ts"], event["dur"]) >= 0
            event["process"], event["track"] = processes[event["pid"]], tracks[event["tid"]]
            event["end"] = event["ts"] + event["dur"]
            # Viewers drop a slice that overlaps another of its track without lying inside it.
            stack = stacks[event["tid"]]
            assert not stack or stack[-1]["ts"] <= event["ts"]
            while stack and stack[-1]["end"] <= event["ts"]:
                stack.pop()
            assert not stack or event["end"] <= stack[-1]["end"]
            event["parent"] = stack[-1] if stack else None
            stack.append(event)

    def of(self, category):
        return [event for event in self.events if event["cat"] == category]

    def named(self, name):
        return [event for event in self.events if event["name"] == name]

    def run_of(self, kernel):
        [run] = [
            run
            for run in self.of("run")
            if run["pid"] == kernel["pid"]
            and run["ts"] <= kernel["ts"] <= kernel["end"] <= run["end"]
        ]
        return run
