"""A server with the manner of SMTP, whose replies say how each line arrived."""
import argparse
import contextlib
import socket
import ssl


def serve(connection, context, on_connect):
    if on_connect:
        connection = context.wrap_socket(connection, server_side=True)
    connection.sendall(b"220 ready\r\n")
    lines = connection.makefile("rb")
    while line := lines.readline():
        version = connection.version() if isinstance(connection, ssl.SSLSocket) else None
        if line == b"STARTTLS\r\n" and version is None:
            connection.sendall(b"220 go ahead\r\n")
            connection = context.wrap_socket(connection, server_side=True)
            lines = connection.makefile("rb")
        else:
            code = {b"DATA": 554, b"QUIT": 221, b"AUTH": 502}.get(line[:4].upper(), 250)
            text = f"{code} {len(line)} bytes in {version or 'plain text'}\r\n"
            connection.sendall(text.encode())


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("identity")
    parser.add_argument("--on-connect", action="store_true")
    parser.add_argument("--ask", action="store_true", help="for a client certificate")
    parser.add_argument("--ciphers", help="only these, and only TLS 1.2")
    args = parser.parse_args()
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(args.identity)
    context.verify_mode = ssl.CERT_OPTIONAL if args.ask else ssl.CERT_NONE
    if args.ciphers:
        context.set_ciphers(args.ciphers)
        context.maximum_version = ssl.TLSVersion.TLSv1_2
    with socket.create_server(("127.0.0.1", 2525)) as listener:
        while True:
            with contextlib.suppress(OSError):
                serve(listener.accept()[0], context, args.on_connect)


main()
