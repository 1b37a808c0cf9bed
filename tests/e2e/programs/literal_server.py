"""A server on port 8143 that aborts on a long literal, but only for a client that does all else
right: it waits at each literal, and proves itself with a compressed HMAC of a nonce and the time.
"""
import base64
import hashlib
import hmac
import os
import re
import select
import socket
import time
import zlib


def is_proof(text, nonce):
    try:
        when, mac = zlib.decompress(base64.b64decode(text)).split(b":")
        wanted = hmac.new(b"key", nonce + when, hashlib.sha256).hexdigest().encode()
        return abs(int(when) - time.time()) < 30 and mac == wanted
    except (ValueError, zlib.error):
        return False


def serve(client):
    nonce = os.urandom(4).hex().encode()
    client.sendall(b'* HI "%s"\r\n' % nonce)
    reader = client.makefile("rb", buffering=0)
    while line := reader.readline():
        found = re.fullmatch(rb"PUT (\d+) (\S+) \{(\d{1,5})\}\r\n", line)
        if not found or int(found[1]) != len(found[2]) or not is_proof(found[2], nonce):
            client.sendall(b"a NO proof\r\n")
        elif select.select([client], [], [], 0)[0]:
            client.sendall(b"a NO patience\r\n")
            return
        else:
            client.sendall(b"+ GO on\r\n")
            size = 0
            while size < int(found[3]) and (piece := reader.read(int(found[3]) - size)):
                size += len(piece)
            if size > 40:
                os.abort()
            reader.readline()
            client.sendall(b"a OK stored\r\n")


with socket.create_server(("127.0.0.1", 8143)) as listener:
    while True:
        with listener.accept()[0] as connection:
            try:
                serve(connection)
            except OSError:
                pass
