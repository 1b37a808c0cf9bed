#include "repro/runtime.h"

#include "base/text.h"

#include <ctype.h>

enum { LONGEST_PERIOD = 8, SHORTEST_RUN = 24, LINE_SIZE = 64 };

static const char connection_class[] =
    "class Connection:\n"
    "    def __init__(self, host, port):\n"
    "        self.side = None\n"
    "        self.replies = []\n"
    "        family, kind, _, _, address = socket.getaddrinfo(host, port, type=KIND)[0]\n"
    "        self.socket = socket.socket(family, kind)\n"
    "        self.socket.settimeout(5)\n"
    "        self.socket.connect(address)\n"
    "        if kind == socket.SOCK_STREAM:\n"
    "            self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)\n"
    "\n"
    "    def write(self, *parts):\n"
    "        data = b\"\".join(parts)\n"
    "        print(\">\", repr(data[:100]), \"...\" * (len(data) > 100))\n"
    "        self.socket.settimeout(5)\n"
    "        self.socket.sendall(data)\n"
    "\n"
    "    def read(self, name, wait=1.0):\n"
    "        \"\"\"Waits for a reply to begin, and takes what comes until a pause.\"\"\"\n"
    "        reply = b\"\"\n"
    "        deadline = time.monotonic() + wait + 1\n"
    "        while time.monotonic() < deadline:\n"
    "            if not select.select([self.socket], [], [], PAUSE if reply else wait)[0]:\n"
    "                break\n"
    "            data = self.socket.recv(65536)\n"
    "            if not data and not reply and KIND == socket.SOCK_STREAM:\n"
    "                raise ConnectionError(\"the server closed the connection\")\n"
    "            if not data:\n"
    "                break\n"
    "            reply += data\n"
    "        if reply:\n"
    "            print(\"<\", repr(reply[:100]), \"...\" * (len(reply) > 100))\n"
    "            self.replies.append((name, reply))\n"
    "\n"
    "    def send(self, name, *parts, wait=1.0, split_at=0):\n"
    "        data = b\"\".join(parts)\n"
    "        if split_at:\n"
    "            self.write(data[:split_at])\n"
    "            time.sleep(PAUSE)\n"
    "        self.write(data[split_at:])\n"
    "        self.read(name, wait)\n";

static const char main_function[] = "def main():\n"
                                    "    if len(sys.argv) != 3 or not sys.argv[2].isdigit():\n"
                                    "        sys.exit(\"usage: %s HOST PORT\" % sys.argv[0])\n"
                                    "    print(TITLE)\n"
                                    "    for session in SESSIONS:\n"
                                    "        try:\n"
                                    "            c = Connection(sys.argv[1], int(sys.argv[2]))\n"
                                    "        except (OSError, OverflowError) as error:\n"
                                    "            sys.exit(\"cannot connect: %s\" % error)\n"
                                    "        try:\n"
                                    "            session(c)\n"
                                    "        except OSError as error:\n"
                                    "            print(error)\n"
                                    "        c.socket.close()\n"
                                    "        time.sleep(PAUSE)\n"
                                    "\n"
                                    "\n"
                                    "if __name__ == \"__main__\":\n"
                                    "    main()\n";

/* One that another calls comes after it. */
static const struct helper {
    const char *name;
    enum { HELPER, NUMBER_CHECKSUM, BYTES_CHECKSUM } kind;
    const char *text;
} helpers[] = {
    { "live", HELPER,
      "def live(compute, otherwise):\n"
      "    \"\"\"A value that depends on the server's replies, or the stored one if they lack "
      "it.\"\"\"\n"
      "    try:\n"
      "        return compute()\n"
      "    except (LookupError, ValueError, ArithmeticError):\n"
      "        return otherwise\n" },
    { "reply", HELPER,
      "def reply(c, pattern, *requests):\n"
      "    \"\"\"Part of the latest reply that has it; of a reply to one of the requests, if "
      "named.\"\"\"\n"
      "    for request, data in reversed(c.replies):\n"
      "        found = re.match(pattern, data, re.DOTALL)\n"
      "        if found and (not requests or request in requests):\n"
      "            return found.group(1)\n"
      "    raise LookupError(pattern)\n" },
    { "between", HELPER,
      "def between(data, before, after):\n"
      "    data = data[data.index(before) + len(before):]\n"
      "    return data[:data.index(after)] if after and after in data else data\n" },
    { "sized", HELPER,
      "def sized(data, width, order):\n"
      "    return cut(data, width, int.from_bytes(data[:width], order))\n" },
    { "number", HELPER,
      "def number(data, which):\n"
      "    return int(re.findall(rb\"\\d+\", data)[which - 1 if which > 0 else which])\n" },
    { "join", HELPER,
      "def join(*parts):\n"
      "    return b\"\".join(parts)\n" },
    { "pack", HELPER,
      "def pack(value, width, order):\n"
      "    return (value % 256 ** width).to_bytes(width, order)\n" },
    { "varint", HELPER,
      "def varint(value):\n"
      "    return bytes([value]) if value < 128 else bytes([value % 128 + 128]) + varint(value >> "
      "7)\n" },
    { "unvarint", HELPER,
      "def unvarint(data):\n"
      "    return sum(byte % 128 << 7 * i for i, byte in enumerate(data))\n" },
    { "nudged", HELPER,
      "def nudged(data, amount):\n"
      "    return data[:-1] + bytes([(data[-1] + amount) % 256])\n" },
    { "flipped", HELPER,
      "def flipped(data, at):\n"
      "    at %= len(data)\n"
      "    return data[:at] + bytes([data[at] ^ 1]) + data[at + 1:]\n" },
    { "connect_side", HELPER,
      "def connect_side(c, port):\n"
      "    try:\n"
      "        c.side = socket.create_connection((c.socket.getpeername()[0], port), 1)\n"
      "    except (OSError, OverflowError):\n"
      "        c.side = None\n" },
    { "listen_side", HELPER,
      "def listen_side(c, port):\n"
      "    try:\n"
      "        c.side = socket.create_server((c.socket.getsockname()[0], port), "
      "family=c.socket.family)\n"
      "    except OSError:\n"
      "        c.side = None\n" },
    { "transfer", HELPER,
      "def transfer(c, name, *upload):\n"
      "    side, c.side = c.side, None\n"
      "    if side is None:\n"
      "        return\n"
      "    with contextlib.suppress(OSError), side:\n"
      "        side.settimeout(1)\n"
      "        listens = side.getsockopt(socket.SOL_SOCKET, socket.SO_ACCEPTCONN)\n"
      "        with side.accept()[0] if listens else side as data:\n"
      "            data.settimeout(1)\n"
      "            data.sendall(b\"\".join(upload))\n"
      "            data.shutdown(socket.SHUT_WR)\n"
      "            deadline = time.monotonic() + 2\n"
      "            while data.recv(65536) and time.monotonic() < deadline:\n"
      "                pass\n"
      "    c.read(name, 0.2)\n" },
    { "crc32", NUMBER_CHECKSUM,
      "def crc32(data):\n"
      "    return zlib.crc32(data)\n" },
    { "adler32", NUMBER_CHECKSUM,
      "def adler32(data):\n"
      "    return zlib.adler32(data)\n" },
    { "crc32c", NUMBER_CHECKSUM,
      "def crc32c(data):\n"
      "    return reflected_crc(data, 0x82f63b78, 0xffffffff) ^ 0xffffffff\n" },
    { "crc16_modbus", NUMBER_CHECKSUM,
      "def crc16_modbus(data):\n"
      "    return reflected_crc(data, 0xa001, 0xffff)\n" },
    { "crc16_ccitt", NUMBER_CHECKSUM,
      "def crc16_ccitt(data):\n"
      "    return binascii.crc_hqx(data, 0xffff)\n" },
    { "crc16_xmodem", NUMBER_CHECKSUM,
      "def crc16_xmodem(data):\n"
      "    return binascii.crc_hqx(data, 0)\n" },
    { "sum8", NUMBER_CHECKSUM,
      "def sum8(data):\n"
      "    return sum(data) % 256\n" },
    { "xor8", NUMBER_CHECKSUM,
      "def xor8(data):\n"
      "    return functools.reduce(int.__xor__, data, 0)\n" },
    { "internet", NUMBER_CHECKSUM,
      "def internet(data):\n"
      "    total = sum(data[::2]) * 256 + sum(data[1::2])\n"
      "    return -total % 65535 if total else 65535\n" },
    { "md5", BYTES_CHECKSUM,
      "def md5(data):\n"
      "    return hashlib.md5(data).digest()\n" },
    { "sha1", BYTES_CHECKSUM,
      "def sha1(data):\n"
      "    return hashlib.sha1(data).digest()\n" },
    { "reflected_crc", HELPER,
      "def reflected_crc(data, polynomial, crc):\n"
      "    for byte in data:\n"
      "        crc ^= byte\n"
      "        for _ in range(8):\n"
      "            crc = crc >> 1 ^ polynomial * (crc & 1)\n"
      "    return crc\n" },
    { "cut", HELPER,
      "def cut(data, offset, size):\n"
      "    if offset + size > len(data):\n"
      "        raise LookupError(offset)\n"
      "    return data[offset:offset + size]\n" },
};

static bool calls(struct nm_span code, const char *name)
{
    struct nm_span wanted = nm_span_of_text(name);
    for (size_t at; (at = nm_span_find(code, wanted)) != NM_NOT_FOUND;) {
        bool starts_word = at == 0 || !isalnum(code.bytes[at - 1]);
        code = nm_span_slice(code, at + wanted.size, SIZE_MAX);
        if (starts_word && nm_span_starts_with(code, NM_SPAN("(")))
            return true;
    }
    return false;
}

void nm_script_add_runtime(struct nm_span sessions, struct nm_buffer *out)
{
    nm_buffer_printf(out, "\n\n%s", connection_class);
    size_t start = out->size;
    for (size_t i = 0; i < NM_COUNT(helpers); i++) {
        struct nm_span added = nm_span_slice(nm_buffer_span(out), start, SIZE_MAX);
        if (calls(sessions, helpers[i].name) || calls(added, helpers[i].name))
            nm_buffer_printf(out, "\n\n%s", helpers[i].text);
    }
    nm_buffer_printf(out, "\n\n%s", main_function);
}

bool nm_script_has_checksum(const char *name, bool *gives_number)
{
    for (size_t i = 0; i < NM_COUNT(helpers); i++) {
        if (helpers[i].kind != HELPER && strcmp(helpers[i].name, name) == 0) {
            *gives_number = helpers[i].kind == NUMBER_CHECKSUM;
            return true;
        }
    }
    return false;
}

/* How often a short unit repeats at the start of the bytes, if that makes a long run; else 0. */
static size_t find_run(struct nm_span bytes, size_t *period)
{
    for (*period = 1; *period <= LONGEST_PERIOD; ++*period) {
        size_t size = *period;
        while (size < bytes.size && bytes.bytes[size] == bytes.bytes[size - *period])
            size++;
        if (size >= SHORTEST_RUN)
            return size / *period;
    }
    return 0;
}

/* Up to a run, the end of a line of text, or what fills a line of the script. */
static size_t plain_size(struct nm_span bytes)
{
    size_t size = 0;
    size_t period;
    for (size_t width = 0; size < bytes.size && width < LINE_SIZE;) {
        if (size > 0 && find_run(nm_span_slice(bytes, size, SHORTEST_RUN), &period) > 0)
            break;
        uint8_t byte = bytes.bytes[size++];
        width += isprint(byte) ? 1 : 4;
        if (byte == '\n' && size > 2 && bytes.bytes[size - 2] == '\r')
            break;
    }
    return size;
}

void nm_script_add_bytes(struct nm_buffer *out, struct nm_span bytes, const char *separator,
                         size_t *count)
{
    while (bytes.size > 0) {
        size_t period;
        size_t times = find_run(bytes, &period);
        size_t size = times > 0 ? period : plain_size(bytes);
        nm_buffer_printf(out, "%sb\"", (*count)++ > 0 ? separator : "");
        nm_text_escape(out, nm_span_slice(bytes, 0, size));
        nm_buffer_add_byte(out, '"');
        if (times > 0)
            nm_buffer_printf(out, " * %zu", times);
        bytes = nm_span_slice(bytes, size * NM_MAX(times, 1), SIZE_MAX);
    }
}
