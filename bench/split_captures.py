#!/usr/bin/env python3
"""How many captures in a folder does `auto` split into messages as tshark does?

The reference is tshark's reading of the original file. Of each capture, the service with the most
client messages is taken. A conversation counts if tshark's messages account for all that its client
sent, up to a switch to TLS; a capture is right if every such conversation is split alike.
"""

import argparse
import json
import subprocess
import xml.etree.ElementTree as ElementTree
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from common import NEARMISS, table

MODES: dict[str, list[str]] = {"auto": [], "learned with tshark": ["--learn"],
                               "learned without": ["--learn", "--dissector=none"]}
NOT_MESSAGES = {"fake-field-wrapper", "data", "_ws.malformed", "_ws.short", "_ws.unreassembled"}
MOST_MESSAGES = 500  # the learner reads 512 of a session


@dataclass
class Conversation:
    transport: str
    port: int
    client: tuple[str, str]
    protocol: str = ""
    sizes: list[int] = field(default_factory=list)
    sent: int = 0
    encrypted: bool = False


def shown(layer: ElementTree.Element, name: str) -> str:
    found = layer.find(f".//field[@name='{name}']")
    return "" if found is None else found.get("show", "")


def message_sizes(layers: list[ElementTree.Element]) -> list[int]:
    """A message starts wherever the first layer does, and ends where the last one inside ends."""
    spans: list[list[int]] = []
    for layer in layers:
        start = int(layer.get("pos", 0))
        end = start + int(layer.get("size", 0))
        if layer.get("name") == layers[0].get("name"):
            spans.append([start, end])
        elif spans[-1][0] < start <= spans[-1][1]:
            spans[-1][1] = max(spans[-1][1], end)
    return [end - start for start, end in spans]


def add_packet(packet: ElementTree.Element, conversations: dict[str, Conversation]) -> None:
    layers = list(packet)
    at = next((i for i, layer in enumerate(layers) if layer.get("name") in ("tcp", "udp")), 0)
    name, network = layers[at].get("name", ""), layers[at - 1].get("name", "")
    if network not in ("ip", "ipv6") or any(layer.get("name") == "icmp" for layer in layers):
        return
    ports = shown(layers[at], f"{name}.srcport"), shown(layers[at], f"{name}.dstport")
    source = shown(layers[at - 1], f"{network}.src"), ports[0]
    target = shown(layers[at - 1], f"{network}.dst"), ports[1]
    # Some dissectors give a UDP exchange a new stream number midway.
    key = shown(layers[at], "tcp.stream") if name == "tcp" else str(sorted([source, target]))
    if key not in conversations:
        opens = name == "tcp" and shown(layers[at], "tcp.flags") == "0x0002"
        if not opens and int(ports[0]) < int(ports[1]):
            return
        conversations[key] = Conversation(name, int(ports[1]), source)
    talk = conversations[key]
    above = [layer for layer in layers[at + 1:] if layer.get("name") not in NOT_MESSAGES]
    repeats = any(layers[at].find(f".//field[@name='tcp.analysis.{sign}']") is not None
                  for sign in ("retransmission", "keep_alive"))
    talk.encrypted |= any(layer.get("name") == "tls" for layer in above)
    if source != talk.client or talk.encrypted or repeats:
        return
    payload = layers[at].find(f"field[@name='{name}.payload']")
    size = 0 if payload is None else int(payload.get("size", 0))
    talk.sent += size
    if above:
        talk.protocol = talk.protocol or above[0].get("name", "")
        talk.sizes += message_sizes(above) if name == "tcp" else [size]


def reference(capture: Path) -> list[Conversation]:
    conversations: dict[str, Conversation] = {}
    with subprocess.Popen(["tshark", "-n", "-r", capture, "-T", "pdml"], stdout=subprocess.PIPE,
                          stderr=subprocess.DEVNULL) as tshark:
        assert tshark.stdout is not None
        for _, element in ElementTree.iterparse(tshark.stdout):
            if element.tag == "packet":
                add_packet(element, conversations)
                element.clear()
    services = defaultdict(list)
    for talk in conversations.values():
        if talk.sizes and sum(talk.sizes) == talk.sent:
            services[talk.transport, talk.port].append(talk)
    return max(services.values(), key=lambda talks: sum(len(t.sizes) for t in talks), default=[])


def splits_alike(capture: Path, talks: list[Conversation], options: list[str]) -> bool:
    done = subprocess.run([str(NEARMISS), "check", "auto", str(capture), "--json", *options,
                           f"--port={talks[0].port}", f"--transport={talks[0].transport}"],
                          capture_output=True, text=True)
    sessions = defaultdict(list)
    for line in map(json.loads, done.stdout.splitlines()):
        sessions[line["session"]].append(len(line["hex"]) // 2)
    return all(any(sizes[:MOST_MESSAGES] == talk.sizes[:MOST_MESSAGES]
                   for sizes in sessions.values()) for talk in talks)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds the captures")
    rows, results = [], []
    for capture in sorted(parser.parse_args().folder.iterdir()):
        talks = reference(capture)
        if not talks:
            rows.append([capture.name, "tshark does not account for it", "", *[""] * len(MODES)])
            continue
        right = [splits_alike(capture, talks, options) for options in MODES.values()]
        results.append((talks[0], right))
        rows.append([capture.name, f"{talks[0].protocol} over {talks[0].transport}",
                     str(sum(len(talk.sizes) for talk in talks)),
                     *("right" if alike else "WRONG" for alike in right)])
    for label, transports in (("All", "tcp udp"), ("Over TCP", "tcp")):
        some = [result for result in results if result[0].transport in transports]
        rows.append([label, f"{len({talk.protocol for talk, _ in some})} protocols", "",
                     *(f"{sum(right[i] for _, right in some)} of {len(some)}"
                       for i in range(len(MODES)))])
    print(table(["Capture", "Protocol", "Messages", *MODES], rows))


if __name__ == "__main__":
    main()
