#!/usr/bin/env python3
"""usage: broker_client.py PORT      Valid sessions with the broker on 127.0.0.1, one at a time."""
import socket
import sys

SESSIONS = [
    ["HELLO alice", "SUB news", "ANSWER sunny", "BYE"],
    ["HELLO bob", "PUB news the bridge is open", "ASK news weather", "BYE"],
    ["HELLO carol", "SUB sport", "PUB sport a draw", "ASK sport score", "ANSWER two all", "BYE"],
]


def main(port: int) -> None:
    for session in SESSIONS:
        with socket.create_connection(("127.0.0.1", port)) as server:
            replies = server.makefile("rb")
            replies.readline()
            for line in session:
                server.sendall(line.encode() + b"\r\n")
                if not replies.readline().startswith(b"2"):
                    sys.exit(f"{line} was refused")
            replies.close()


if __name__ == "__main__":
    if len(sys.argv) != 2 or not sys.argv[1].isdigit():
        sys.exit(__doc__)
    main(int(sys.argv[1]))
