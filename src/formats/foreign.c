#include "formats/foreign.h"

#include <ctype.h>

enum { WIDE_TRIED = 16 };

static const char convert[] = "convert it with: editcap -F pcapng FILE new.pcapng";
static const char unpack[] = "unpack it, and give the files inside";
static const char recapture[] = "give the capture itself, as pcap or pcapng";

static const struct {
    const char *name, *advice;
    size_t offset;
    struct nm_span magic;
} formats[] = {
    { "a snoop capture", convert, 0, NM_SPAN_INIT("snoop\0\0\0") },
    { "a Network Monitor capture", convert, 0, NM_SPAN_INIT("GMBU\0\2") },
    { "a Network Monitor capture", convert, 0, NM_SPAN_INIT("GMBU\1\2") },
    { "a Network Monitor capture", convert, 0, NM_SPAN_INIT("GMBU\2\2") },
    { "a Network Monitor capture", convert, 0, NM_SPAN_INIT("GMBU\3\2") },
    { "a Network Monitor capture", convert, 0, NM_SPAN_INIT("RTSS\1\1") },
    { "a Sniffer capture", convert, 0, NM_SPAN_INIT("TRSNIFF data    \x1a") },
    { "a NetXRay or Windows Sniffer capture", convert, 0,
      NM_SPAN_INIT("XCP\0"
                   "00") },
    { "an OmniPeek capture", convert, 0, NM_SPAN_INIT("\x7fver") },
    { "an Observer capture", convert, 0, NM_SPAN_INIT("ObserverPktBuffer") },
    { "an AIX iptrace capture", convert, 0, NM_SPAN_INIT("iptrace ") },
    { "an HP-UX nettl capture", convert, 0, NM_SPAN_INIT("TR\0\x64\0\0\0\0\0\0\0\x80") },
    { "a Visual Networks capture", convert, 0, NM_SPAN_INIT("\5VNF") },
    { "a LANalyzer capture", convert, 0, NM_SPAN_INIT("\x01\x10\x4c\0\1\5") },
    { "a 5View capture", convert, 0, NM_SPAN_INIT("\xaa\xaa\xaa\xaa\xb4\0\0\0") },
    { "a K12 text capture", convert, 0, NM_SPAN_INIT("+---------+---------------+----------+") },
    { "a Tektronix K12 capture", convert, 0, NM_SPAN_INIT("\0\0\2\0\x12\5\0\x10") },
    { "a Vector BLF log", convert, 0, NM_SPAN_INIT("LOGG\x90\0\0\0") },
    { "a Bluetooth snoop log", "only TCP and UDP are read", 0, NM_SPAN_INIT("btsnoop\0") },
    { "a zip archive", unpack, 0, NM_SPAN_INIT("PK\3\4") },
    { "a 7-Zip archive", unpack, 0, NM_SPAN_INIT("7z\xbc\xaf\x27\x1c") },
    { "a RAR archive", unpack, 0, NM_SPAN_INIT("Rar!\x1a\7") },
    { "a tar archive", unpack, 257,
      NM_SPAN_INIT("ustar\0"
                   "00") },
    { "a tar archive", unpack, 257, NM_SPAN_INIT("ustar  \0") },
};

/* Known by words near their start. */
static const struct {
    const char *name;
    struct nm_span start, words, more_words;
} exports[] = {
    { "a browser's HAR log", NM_SPAN_INIT("{"), NM_SPAN_INIT("\"log\":"),
      NM_SPAN_INIT("\"creator\":") },
    { "Wireshark's PDML export", NM_SPAN_INIT("<?xml"), NM_SPAN_INIT("<pdml "),
      NM_SPAN_INIT("creator=") },
    { "Wireshark's JSON export", NM_SPAN_INIT("["), NM_SPAN_INIT("\"_index\": \"packets-"),
      NM_SPAN_INIT("\"layers\":") },
};

/* How many ASCII characters the text starts with, at two bytes each. */
static size_t wide_characters(struct nm_span text, bool big_endian)
{
    size_t count = 0;
    for (; count < NM_MIN(text.size / 2, WIDE_TRIED); count++) {
        uint8_t character = text.bytes[2 * count + big_endian];
        if (text.bytes[2 * count + !big_endian] != 0 || !(isprint(character) || isspace(character)))
            break;
    }
    return count;
}

/* A stream may start with the bytes of a byte order mark, as Telnet's do, or be UTF-16 on purpose.
 * So it takes a mark and text, or the first word of our own files. */
static bool is_utf16(struct nm_span content)
{
    bool big_endian = nm_span_starts_with(content, NM_SPAN("\xfe\xff"));
    if (big_endian || nm_span_starts_with(content, NM_SPAN("\xff\xfe")))
        return wide_characters(nm_span_slice(content, 2, SIZE_MAX), big_endian) >= 4;
    size_t at = nm_span_find(nm_span_slice(content, 0, 16), NM_SPAN("n\0e\0a\0r\0m\0i\0s\0s"));
    return at != NM_NOT_FOUND;
}

/* An ERF file has no magic number, but each record's header gives its size and its packet's. */
static bool is_erf(struct nm_span content)
{
    enum { HEADER_SIZE = 16, ETHERNET = 2, RECORDS_TRIED = 3 };
    size_t count = 0;
    for (; count < RECORDS_TRIED && content.size >= HEADER_SIZE + 16; count++) {
        const uint8_t *header = content.bytes;
        size_t size = (size_t)header[10] << 8 | header[11];
        size_t on_wire = (size_t)header[14] << 8 | header[15];
        if ((header[8] & 0x7f) != ETHERNET || size > content.size || on_wire < 14 ||
            size < on_wire + HEADER_SIZE - 2 || size > on_wire + 4 * (size_t)HEADER_SIZE)
            return false;
        content = nm_span_slice(content, size, SIZE_MAX);
    }
    return count == RECORDS_TRIED;
}

static enum nm_status refuse(const char *name, const char *advice, struct nm_error *err)
{
    return nm_fail(err, NM_BAD_INPUT,
                   "this is %s, which nearmiss does not read; %s\n"
                   "If it is the bytes that a client sent, add --input-format raw",
                   name, advice);
}

enum nm_status nm_refuse_foreign(struct nm_span content, struct nm_error *err)
{
    for (size_t i = 0; i < NM_COUNT(formats); i++)
        if (nm_span_starts_with(nm_span_slice(content, formats[i].offset, SIZE_MAX),
                                formats[i].magic))
            return refuse(formats[i].name, formats[i].advice, err);
    struct nm_span opening = nm_span_slice(nm_span_skip_bom(content), 0, 512);
    for (size_t i = 0; i < NM_COUNT(exports); i++)
        if (nm_span_starts_with(opening, exports[i].start) &&
            nm_span_find(opening, exports[i].words) != NM_NOT_FOUND &&
            nm_span_find(opening, exports[i].more_words) != NM_NOT_FOUND)
            return refuse(exports[i].name, recapture, err);
    if (is_erf(content))
        return refuse("an ERF capture", convert, err);
    if (is_utf16(content))
        return refuse("UTF-16 text", "save it as UTF-8, or run: iconv -f UTF-16 -t UTF-8", err);
    return NM_OK;
}
