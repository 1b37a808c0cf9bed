/* libpcap reads pcap in all its dialects. It refuses a pcapng file whose interfaces differ in link
 * type or snap length, which is what merging captures gives, so those blocks are walked here. */
#include "formats/capture/frames.h"

#include "base/cursor.h"

#include <errno.h>
#include <pcap/pcap.h>

enum {
    BLOCK_INTERFACE = 1,
    BLOCK_OLD_PACKET = 2,
    BLOCK_SIMPLE_PACKET = 3,
    BLOCK_PACKET = 6,
    BLOCK_SECRETS = 10,
    SECRETS_TLS = 0x544c534b,
    LINKTYPE_RAW = 101, /* the one type that we read whose DLT_ number differs */
};

struct section {
    bool big_endian;
    NM_ARRAY(int) link_types;
};

static bool is_pcapng(struct nm_span content)
{
    struct nm_span order = nm_span_slice(content, 8, 4);
    return nm_span_starts_with(content, NM_SPAN("\n\r\r\n")) &&
           (nm_span_equal(order, NM_SPAN("\x1a\x2b\x3c\x4d")) ||
            nm_span_equal(order, NM_SPAN("\x4d\x3c\x2b\x1a")));
}

bool nm_is_capture(struct nm_span content)
{
    static const uint32_t magics[] = { 0xa1b2c3d4, 0xa1b23c4d, 0xa1b2cd34 };
    struct nm_cursor cursor = nm_cursor_over(content);
    uint64_t magic;
    if (!nm_cursor_big_endian(&cursor, 4, &magic))
        return false;
    for (size_t i = 0; i < NM_COUNT(magics); i++)
        if (magic == magics[i] || magic == __builtin_bswap32(magics[i]))
            return true;
    return is_pcapng(content);
}

static void hand_over(struct nm_frame_reader *reader, int link_type, struct nm_span bytes,
                      size_t size_on_wire)
{
    struct nm_link_frame frame = { ++reader->count, link_type, bytes, size_on_wire };
    reader->take(reader->context, &frame);
}

static enum nm_status read_pcap(struct nm_span content, struct nm_frame_reader *reader,
                                struct nm_error *err)
{
    FILE *stream = fmemopen((void *)content.bytes, content.size, "r");
    if (stream == NULL)
        return nm_fail_errno(err, errno, "opening the capture");
    char cause[PCAP_ERRBUF_SIZE];
    pcap_t *pcap = pcap_fopen_offline(stream, cause);
    if (pcap == NULL) {
        fclose(stream);
        return nm_fail(err, NM_BAD_INPUT, "the capture's header is damaged: %s", cause);
    }
    struct pcap_pkthdr *header;
    const u_char *bytes;
    int result;
    while ((result = pcap_next_ex(pcap, &header, &bytes)) == 1)
        hand_over(reader, pcap_datalink(pcap), nm_span_of(bytes, header->caplen), header->len);
    enum nm_status status = NM_OK;
    if (result != PCAP_ERROR_BREAK)
        status = nm_fail(err, NM_BAD_INPUT, "packet %zu is damaged or cut short: %s",
                         reader->count + 1, pcap_geterr(pcap));
    pcap_close(pcap);
    return status;
}

static bool read_number(const struct section *section, struct nm_cursor *cursor, size_t width,
                        uint64_t *out)
{
    return section->big_endian ? nm_cursor_big_endian(cursor, width, out)
                               : nm_cursor_little_endian(cursor, width, out);
}

static bool read_packet_block(const struct section *section, uint64_t type, struct nm_cursor *body,
                              struct nm_frame_reader *reader)
{
    uint64_t interface = 0;
    uint64_t captured = 0;
    uint64_t on_wire;
    size_t width = type == BLOCK_OLD_PACKET ? 2 : 4;
    if (type != BLOCK_SIMPLE_PACKET &&
        !(read_number(section, body, width, &interface) && nm_cursor_skip(body, 12 - width) &&
          read_number(section, body, 4, &captured)))
        return false;
    if (!read_number(section, body, 4, &on_wire) || interface >= section->link_types.count)
        return false;
    if (type == BLOCK_SIMPLE_PACKET)
        captured = NM_MIN(on_wire, nm_cursor_left(body));
    struct nm_span bytes;
    if (!nm_cursor_take(body, captured, &bytes))
        return false;
    hand_over(reader, section->link_types.items[interface], bytes, on_wire);
    return true;
}

static bool read_secrets_block(const struct section *section, struct nm_cursor *body,
                               struct nm_frame_reader *reader)
{
    uint64_t kind;
    uint64_t size;
    struct nm_span secrets;
    if (!read_number(section, body, 4, &kind) || !read_number(section, body, 4, &size) ||
        !nm_cursor_take(body, size, &secrets))
        return false;
    if (kind == SECRETS_TLS && reader->secrets != NULL) {
        nm_buffer_add(reader->secrets, secrets);
        nm_buffer_add_byte(reader->secrets, '\n');
    }
    return true;
}

static bool read_block(struct section *section, struct nm_cursor *file,
                       struct nm_frame_reader *reader)
{
    struct nm_span rest = nm_cursor_rest(file);
    if (is_pcapng(rest)) {
        section->big_endian = rest.bytes[8] == 0x1a;
        section->link_types.count = 0;
    }
    uint64_t type;
    uint64_t size;
    struct nm_cursor body = { 0 };
    if (!read_number(section, file, 4, &type) || !read_number(section, file, 4, &size) ||
        size < 12 || !nm_cursor_take(file, size - 12, &body.span) || !nm_cursor_skip(file, 4))
        return false;
    uint64_t link_type;
    switch (type) {
    case BLOCK_INTERFACE:
        if (!read_number(section, &body, 2, &link_type))
            return false;
        NM_PUSH(section->link_types, link_type == LINKTYPE_RAW ? DLT_RAW : (int)link_type);
        return true;
    case BLOCK_OLD_PACKET:
    case BLOCK_SIMPLE_PACKET:
    case BLOCK_PACKET:
        return read_packet_block(section, type, &body, reader);
    case BLOCK_SECRETS:
        return read_secrets_block(section, &body, reader);
    default:
        return true;
    }
}

enum nm_status nm_frames_read(struct nm_span content, struct nm_frame_reader *reader,
                              struct nm_error *err)
{
    if (!nm_is_capture(content))
        return nm_fail(err, NM_BAD_INPUT, "this is not a pcap or pcapng capture");
    if (!is_pcapng(content))
        return read_pcap(content, reader, err);
    struct section section = { 0 };
    struct nm_cursor file = nm_cursor_over(content);
    enum nm_status status = NM_OK;
    while (status == NM_OK && nm_cursor_left(&file) > 0) {
        size_t start = file.at;
        if (!read_block(&section, &file, reader))
            status = nm_fail(err, NM_BAD_INPUT,
                             "the block at byte %zu, after packet %zu, is damaged or cut short",
                             start, reader->count);
    }
    free(section.link_types.items);
    return status;
}
