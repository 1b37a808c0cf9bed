"""Looks into a campaign folder, which may be in use."""
import json
import time


def workers(out):
    """Each worker's saved file, oldest first."""
    return [json.loads(path.read_text()) for path in sorted(out.glob("workers/*/stats.json"))]


def stored(out):
    """The content of each case and each confirmed finding: what must never be lost."""
    confirmed = [facts.with_name("case") for facts in out.glob("findings/*/finding.json")
                 if json.loads(facts.read_text())["confirmed"]]
    return {path.relative_to(out): path.read_bytes()
            for path in [*out.glob("corpus/*"), *confirmed]}


def wait_until(condition, explain=str, seconds=180):
    """The limit only ends a test that would never pass."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, explain()
        time.sleep(0.1)
    return result
