"""usage: tapped.py CAPTURE READY SERVER... -- CLIENT...

Run this in a network namespace of its own. It starts the server, waits until that prints READY,
runs the client, and adds what crossed loopback to CAPTURE. There the end with the higher port is
127.0.0.2, because tshark tells IKE's parties apart by their addresses.
"""
import socket
import struct
import subprocess
import sys
import threading

ETH_P_IP, ETHERNET = 0x0800, 1
SOURCE_LAST_BYTE, DESTINATION_LAST_BYTE, PORTS = 29, 33, 34

path, ready, *commands = sys.argv[1:]
split = commands.index("--")
subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
tap = socket.socket(socket.AF_PACKET, socket.SOCK_RAW, socket.htons(ETH_P_IP))
tap.settimeout(0.1)

with subprocess.Popen(commands[:split], stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as server:
    try:
        if not any(ready.encode() in line for line in server.stdout):
            sys.exit("the server ended before it was ready")
        threading.Thread(target=server.stdout.read, daemon=True).start()
        with open(path, "ab", 0) as capture, subprocess.Popen(commands[split + 1:]) as client:
            if capture.tell() == 0:
                capture.write(struct.pack("<IHHiIII", 0xa1b2c3d4, 2, 4, 0, 0, 65535, ETHERNET))
            while True:
                try:
                    frame = bytearray(tap.recv(65535))
                    source, destination = struct.unpack_from(">HH", frame, PORTS)
                    frame[SOURCE_LAST_BYTE if source > destination else DESTINATION_LAST_BYTE] = 2
                    capture.write(struct.pack("<IIII", 0, 0, len(frame), len(frame)) + frame)
                except socket.timeout:
                    if client.poll() is not None:
                        break
    finally:
        server.kill()
sys.exit(client.returncode)
