/* PDML gives each field's place in some buffer, and does not say which: the packet, segments that
 * were joined, or data that was decoded. So a field counts only where its value is found. */
#include "formats/dissection.h"

#include "base/text.h"
#include "formats/capture/pcap_writer.h"

#include <expat.h>

enum {
    FIRST_CLIENT_PORT = 61000, /* a recording's place is added; no dissector claims these */
    MOST_RECORDINGS = 256,
    MOST_CHUNKS = 600, /* PDML takes about 15 kB for each */
    MOST_CHUNKS_EACH = 200,
    MOST_BYTES = 1 << 20,
    PCAP_HEADER_SIZE = 24,
    MOST_FIELDS = 400, /* of a message */
    MOST_DEPTH = 64,
    VALUE_COMPARED = 16,
    LONGEST_TEXT = 60,
};

void nm_dissection_capture(const struct nm_recordings *recordings, enum nm_transport transport,
                           uint16_t port, struct nm_buffer *out)
{
    size_t chunks = 0;
    size_t start = out->size;
    for (size_t i = 0; i < NM_MIN(recordings->count, MOST_RECORDINGS); i++) {
        const struct nm_recording *given = &recordings->items[i];
        struct nm_recording part = { transport, (uint16_t)(FIRST_CLIENT_PORT + i), port,
                                     .chunks.items = given->chunks.items };
        size_t room = MOST_BYTES - NM_MIN(MOST_BYTES, out->size - start);
        while (given->transport == transport && chunks < MOST_CHUNKS &&
               part.chunks.count < NM_MIN(given->chunks.count, MOST_CHUNKS_EACH) &&
               given->chunks.items[part.chunks.count].bytes.size <= room) {
            room -= given->chunks.items[part.chunks.count++].bytes.size;
            chunks++;
        }
        if (part.chunks.count == 0)
            continue;
        size_t at = out->size;
        nm_pcap_write(&part, out);
        if (at > start)
            nm_buffer_replace(out, at, PCAP_HEADER_SIZE, NM_SPAN(""));
    }
}

/* A field as PDML has it. */
struct element {
    struct nm_dissected_field field; /* its offset is the `pos` */
    uint8_t value[VALUE_COMPARED];
    size_t value_size;
    size_t kept_as; /* among the message's fields: itself, or else its nearest ancestor */
};

struct side {
    struct nm_buffer stream;
    size_t seen;
};

struct packet {
    uint64_t ports[2]; /* source and destination */
    struct side *side; /* NULL until its payload is found */
    struct nm_dissected_messages *messages;
    bool is_datagram, is_from_client, is_malformed;
    size_t offset, size;              /* of the payload, in the stream */
    size_t position, joined_position; /* of the payload, in the packet and in the joined segments */
    struct nm_span first_layer;
};

struct reader {
    struct nm_arena *arena;
    const struct nm_recordings *recordings;
    struct nm_dissections *out;
    struct side (*sides)[2];
    struct packet packet;
    NM_ARRAY(struct element) layer;
    size_t depth; /* 1 in <pdml>, 2 in a packet, 3 in a layer */
    size_t parents[MOST_DEPTH + 1];
    bool in_layer;
    struct nm_buffer scratch;
};

static struct nm_span attribute(const char **attributes, const char *name)
{
    for (; *attributes != NULL; attributes += 2)
        if (strcmp(attributes[0], name) == 0)
            return nm_span_of_text(attributes[1]);
    return NM_SPAN("");
}

/* 0 where it is absent or absurd. */
static size_t number_attribute(const char **attributes, const char *name)
{
    uint64_t number;
    return nm_span_to_number(attribute(attributes, name), 10, &number) && number < UINT32_MAX
               ? number
               : 0;
}

static bool is(struct nm_span name, const char *text)
{
    return nm_span_equal(name, nm_span_of_text(text));
}

static void find_side(struct reader *reader, const char **attributes, bool is_datagram)
{
    struct packet *packet = &reader->packet;
    size_t count = NM_MIN(reader->recordings->count, MOST_RECORDINGS);
    packet->is_from_client = packet->ports[0] - FIRST_CLIENT_PORT < count;
    size_t index = packet->ports[!packet->is_from_client] - FIRST_CLIENT_PORT;
    if (index >= count)
        return;
    enum nm_sender sender = packet->is_from_client ? NM_FROM_CLIENT : NM_FROM_SERVER;
    struct side *side = packet->side = &reader->sides[index][sender];
    if (side->stream.size == 0)
        nm_recording_stream(&reader->recordings->items[index], sender, &side->stream);
    packet->messages = &reader->out->items[index].from[sender];
    packet->is_datagram = is_datagram;
    packet->position = number_attribute(attributes, "pos");
    packet->offset = side->seen;
    packet->size = NM_MIN(number_attribute(attributes, "size"), side->stream.size - side->seen);
    side->seen += packet->size;
}

static void read_transport(struct reader *reader, struct nm_span name, const char **attributes)
{
    struct packet *packet = &reader->packet;
    if (is(name, "tcp.segment"))
        packet->joined_position = number_attribute(attributes, "pos");
    if (packet->side != NULL)
        return;
    if (is(name, "tcp.srcport") || is(name, "udp.srcport"))
        packet->ports[0] = number_attribute(attributes, "show");
    else if (is(name, "tcp.dstport") || is(name, "udp.dstport"))
        packet->ports[1] = number_attribute(attributes, "show");
    else if (is(name, "tcp.payload") || is(name, "udp.payload"))
        find_side(reader, attributes, name.bytes[0] == 'u');
}

/* Of "Type: Simple query (81)", the words in the middle; of a bare text, those before a colon. */
static struct nm_span meaning_of(struct nm_span name, const char **attributes)
{
    struct nm_span text = attribute(attributes, name.size > 0 ? "showname" : "show");
    size_t colon = nm_span_find(text, NM_SPAN(": "));
    if (name.size == 0)
        return nm_span_slice(text, 0, NM_MIN(colon, nm_span_find(text, NM_SPAN(","))));
    text = nm_span_slice(text, colon == NM_NOT_FOUND ? colon : colon + 2, SIZE_MAX);
    return nm_span_slice(text, 0, nm_span_find(text, NM_SPAN(" (")));
}

/* It is a number if what is shown is its bytes in some order, or some of their bits. */
static void read_number(struct element *element, const char **attributes, bool is_bits)
{
    struct nm_dissected_field *field = &element->field;
    struct nm_span shown = attribute(attributes, "show");
    bool is_hex = nm_span_starts_with(shown, NM_SPAN("0x"));
    uint64_t number = 0, big = 0, little = 0;
    if (field->size > 8 || element->value_size != field->size)
        return;
    for (size_t i = 0; i < field->size; i++) {
        big = big << 8 | element->value[i];
        little |= (uint64_t)element->value[i] << 8 * i;
    }
    bool is_shown = nm_span_to_number(nm_span_slice(shown, is_hex ? 2 : 0, SIZE_MAX),
                                      is_hex ? 16 : 10, &number);
    field->is_number =
        is_bits || field->size == 1 || (is_shown && (number == big || number == little));
    field->little_endian = !is_bits && is_shown && number == little && number != big;
}

static void add_element(struct reader *reader, struct nm_span name, const char **attributes)
{
    size_t level = reader->depth - 3;
    struct element element = { .field = {
                                   .offset = number_attribute(attributes, "pos"),
                                   .size = number_attribute(attributes, "size"),
                                   .parent = level == 0 ? NM_NOT_FOUND : reader->parents[level - 1],
                               } };
    reader->parents[level] = element.field.parent;
    if (element.field.size == 0 || attribute(attributes, "hide").size > 0 ||
        reader->layer.count == MOST_FIELDS)
        return;
    struct nm_span whole = attribute(attributes, "unmaskedvalue");
    struct nm_span digits = whole.size > 0 ? whole : attribute(attributes, "value");
    nm_buffer_clear(&reader->scratch);
    if (digits.size == 2 * element.field.size &&
        nm_text_unhex(&reader->scratch, nm_span_slice(digits, 0, 2 * (size_t)VALUE_COMPARED))) {
        element.value_size = reader->scratch.size;
        memcpy(element.value, reader->scratch.bytes, element.value_size);
    }
    read_number(&element, attributes, whole.size > 0);
    element.field.name = nm_arena_copy(reader->arena, nm_span_slice(name, 0, LONGEST_TEXT));
    element.field.meaning =
        nm_arena_copy(reader->arena, nm_span_slice(meaning_of(name, attributes), 0, LONGEST_TEXT));
    reader->parents[level] = reader->layer.count;
    NM_PUSH(reader->layer, element);
}

/* Where the element lies in the stream, if the payload is at this position of its buffer. */
static size_t place_of(const struct packet *packet, const struct element *element, size_t position)
{
    size_t at = packet->offset + element->field.offset;
    if (at < position || at - position + element->field.size > packet->offset + packet->size)
        return NM_NOT_FOUND;
    struct nm_span bytes =
        nm_span_slice(nm_buffer_span(&packet->side->stream), at - position, SIZE_MAX);
    return nm_span_starts_with(bytes, nm_span_of(element->value, element->value_size))
               ? at - position
               : NM_NOT_FOUND;
}

static size_t bytes_found(const struct reader *reader, size_t position)
{
    size_t found = 0;
    if (place_of(&reader->packet, reader->layer.items, position) == NM_NOT_FOUND)
        return 0;
    for (size_t i = 0; i < reader->layer.count; i++)
        if (place_of(&reader->packet, &reader->layer.items[i], position) != NM_NOT_FOUND)
            found += reader->layer.items[i].value_size;
    return found;
}

/* A message starts wherever the packet's first layer does. Other layers lie in it, or follow on. */
static struct nm_dissected_message *message_for(struct reader *reader, size_t start)
{
    struct packet *packet = &reader->packet;
    struct nm_dissected_messages *messages = packet->messages;
    const struct nm_dissected_field *layer = &reader->layer.items[0].field;
    struct nm_dissected_message *last =
        messages->count ? &messages->items[messages->count - 1] : NULL;
    size_t end = last != NULL ? last->offset + last->size : 0;
    bool is_first = packet->first_layer.size == 0;
    if (is_first || (!packet->is_datagram && nm_span_equal(layer->name, packet->first_layer))) {
        struct nm_dissected_message message = { packet->offset, packet->size };
        if (!packet->is_datagram)
            message = (struct nm_dissected_message){ start, layer->size };
        if (message.offset < end || start < message.offset)
            return NULL;
        packet->first_layer = layer->name;
        if (reader->out->protocol == NULL)
            reader->out->protocol = nm_arena_text(reader->arena, layer->name);
        NM_ARENA_PUSH(reader->arena, *messages, message);
        return &messages->items[messages->count - 1];
    }
    if (last == NULL || start < last->offset || start > end)
        return NULL;
    last->size = NM_MAX(end, start + layer->size) - last->offset;
    return last;
}

static void end_layer(struct reader *reader)
{
    const struct packet *packet = &reader->packet;
    size_t in_packet = bytes_found(reader, packet->position);
    size_t in_joined =
        packet->joined_position > 0 ? bytes_found(reader, packet->joined_position) : 0;
    size_t position = in_joined > in_packet ? packet->joined_position : packet->position;
    struct nm_dissected_message *message =
        in_packet + in_joined == 0
            ? NULL
            : message_for(reader, place_of(packet, reader->layer.items, position));
    for (size_t i = 0; message != NULL && i < reader->layer.count; i++) {
        struct element *element = &reader->layer.items[i];
        struct nm_dissected_field field = element->field;
        size_t at = place_of(packet, element, position);
        if (field.parent != NM_NOT_FOUND)
            field.parent = reader->layer.items[field.parent].kept_as;
        element->kept_as = field.parent;
        if (at == NM_NOT_FOUND || at < message->offset || message->fields.count == MOST_FIELDS ||
            at + field.size > message->offset + message->size)
            continue;
        field.offset = at - message->offset;
        if (field.parent != NM_NOT_FOUND)
            message->fields.items[field.parent].has_children |=
                field.size < message->fields.items[field.parent].size;
        element->kept_as = message->fields.count;
        NM_ARENA_PUSH(reader->arena, message->fields, field);
    }
}

static void on_start(void *context, const char *tag, const char **attributes)
{
    (void)tag;
    struct reader *reader = context;
    struct nm_span name = attribute(attributes, "name");
    if (++reader->depth == 2)
        reader->packet = (struct packet){ 0 };
    if (reader->depth == 3) {
        reader->layer.count = 0;
        reader->in_layer = reader->packet.side != NULL && name.size > 0 && name.bytes[0] != '_' &&
                           !is(name, "fake-field-wrapper") && !is(name, "data") &&
                           number_attribute(attributes, "size") > 0;
    }
    reader->packet.is_malformed |= is(name, "_ws.malformed");
    if (reader->depth < 3 || reader->depth - 3 > MOST_DEPTH)
        return;
    if (reader->in_layer)
        add_element(reader, name, attributes);
    else
        read_transport(reader, name, attributes);
}

static void on_end(void *context, const char *tag)
{
    (void)tag;
    struct reader *reader = context;
    if (reader->depth == 3 && reader->layer.count > 0)
        end_layer(reader);
    if (reader->depth-- == 2)
        reader->out->malformed += reader->packet.is_malformed && reader->packet.is_from_client;
}

enum nm_status nm_dissections_read(struct nm_span pdml, const struct nm_recordings *recordings,
                                   struct nm_arena *arena, struct nm_dissections *out,
                                   struct nm_error *err)
{
    *out = (struct nm_dissections){ .items = NM_NEW(arena, struct nm_dissection, recordings->count),
                                    .count = recordings->count };
    struct reader reader = { arena, recordings, out,
                             nm_alloc(MOST_RECORDINGS, sizeof *reader.sides) };
    /* Some dissectors show bytes that are no UTF-8, and only ASCII matters here. */
    XML_Parser parser = XML_ParserCreate("ISO-8859-1");
    XML_SetUserData(parser, &reader);
    XML_SetElementHandler(parser, on_start, on_end);
    enum nm_status status = NM_OK;
    if (XML_Parse(parser, (const char *)pdml.bytes, (int)NM_MIN(pdml.size, INT32_MAX), true) !=
        XML_STATUS_OK)
        status = nm_fail(err, NM_BAD_INPUT, "its PDML is damaged at line %lu: %s",
                         (unsigned long)XML_GetCurrentLineNumber(parser),
                         XML_ErrorString(XML_GetErrorCode(parser)));
    XML_ParserFree(parser);
    for (size_t i = 0; i < MOST_RECORDINGS; i++) {
        nm_buffer_free(&reader.sides[i][NM_FROM_CLIENT].stream);
        nm_buffer_free(&reader.sides[i][NM_FROM_SERVER].stream);
    }
    free(reader.sides);
    free(reader.layer.items);
    nm_buffer_free(&reader.scratch);
    return status;
}

static int compare_offsets(const void *offset, const void *message)
{
    size_t wanted = *(const size_t *)offset;
    size_t found = ((const struct nm_dissected_message *)message)->offset;
    return (wanted > found) - (wanted < found);
}

const struct nm_dissected_message *nm_dissected_at(const struct nm_dissected_messages *messages,
                                                   size_t offset)
{
    return messages->count == 0 ? NULL
                                : bsearch(&offset, messages->items, messages->count,
                                          sizeof *messages->items, compare_offsets);
}
