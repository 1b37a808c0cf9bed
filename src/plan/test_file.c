#include "plan/test_file.h"

#include "base/text.h"

#include <expat.h>
#include <inttypes.h>

enum { LARGEST_FILE = 1 << 20, LARGEST_VALUE = 1024 };

static void add_element(struct nm_buffer *out, const char *name, const char *text)
{
    nm_buffer_printf(out, "    <%s>", name);
    for (const uint8_t *at = (const uint8_t *)text; *at != 0; at++) {
        if (strchr("<>&", *at) != NULL)
            nm_buffer_printf(out, "&#%d;", *at);
        else
            nm_text_escape(out, nm_span_of(at, 1));
    }
    nm_buffer_printf(out, "</%s>\n", name);
}

static void add_sequence(const struct nm_state_record *record, const struct nm_corpus *corpus,
                         const struct nm_machine *machine, struct nm_buffer *out)
{
    /* A resumed campaign may not have come to this state yet. */
    if (record->places.count == 0) {
        add_element(out, "OptimSeqName", record->remembered);
        return;
    }
    struct nm_sequence_fitness fitness = nm_sequence_fitness(corpus, machine, record->optimal);
    add_element(out, "OptimSeqName", corpus->entries.items[record->optimal.entry].name);
    nm_buffer_printf(out,
                     "    <GuidingMesNum>%zu</GuidingMesNum>\n"
                     "    <BackMesNum>%zu</BackMesNum>\n"
                     "    <HiPriMesPro>%.2f</HiPriMesPro>\n",
                     fitness.pre_lead, fitness.post_end, fitness.high_priority_share);
}

void nm_test_file_write(const struct nm_state_selector *selector, const struct nm_corpus *corpus,
                        const struct nm_machine *machine, struct nm_buffer *out)
{
    nm_buffer_add_text(out, "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<TestFile>\n");
    for (uint32_t state = 0; state < machine->states.count; state++) {
        const struct nm_state_record *record = &selector->records[state];
        if (record->places.count == 0 && record->remembered == NULL)
            continue;
        nm_buffer_add_text(out, "  <State>\n");
        add_element(out, "StateCode", machine->states.items[state].name);
        add_element(out, "Priority", nm_machine_is_low_priority(machine, state) ? "low" : "high");
        add_sequence(record, corpus, machine, out);
        nm_buffer_printf(out,
                         "    <SelectedNum>%" PRIu64 "</SelectedNum>\n"
                         "    <YieldNum>%" PRIu64 "</YieldNum>\n"
                         "  </State>\n",
                         record->selections, selector->yields[state].kept);
    }
    nm_buffer_add_text(out, "</TestFile>\n");
}

struct reader {
    struct nm_state_selector *selector;
    struct nm_machine *machine;
    XML_Parser parser;
    struct nm_buffer value;
    size_t state; /* NM_NOT_FOUND before a State's StateCode */
};

static void on_start(void *context, const char *name, const char **attributes)
{
    (void)attributes;
    struct reader *reader = context;
    nm_buffer_clear(&reader->value);
    if (strcmp(name, "State") == 0)
        reader->state = NM_NOT_FOUND;
}

static void on_text(void *context, const char *text, int size)
{
    struct reader *reader = context;
    nm_buffer_add(&reader->value, nm_span_slice(nm_span_of(text, (size_t)size), 0,
                                                LARGEST_VALUE - reader->value.size));
}

/* The fitness is not read: it follows from the sequence, once that has been played. */
static void on_end(void *context, const char *name)
{
    struct reader *reader = context;
    struct nm_span value = nm_span_trim(nm_buffer_span(&reader->value));
    if (strcmp(name, "StateCode") == 0) {
        const char *code = nm_arena_text(&reader->machine->arena, value);
        reader->state = nm_machine_state(reader->machine, code, NM_SPAN(""));
    }
    if (reader->state == NM_NOT_FOUND)
        return;
    struct nm_state_record *record = &reader->selector->records[reader->state];
    struct nm_yield *yield = &reader->selector->yields[reader->state];
    uint64_t number;
    if (strcmp(name, "OptimSeqName") == 0) {
        record->remembered = nm_arena_text(&reader->machine->arena, value);
    } else if (strcmp(name, "SelectedNum") == 0 && nm_span_to_number(value, 10, &number)) {
        record->selections = number;
        reader->selector->selections += number;
    } else if (strcmp(name, "YieldNum") == 0 && nm_span_to_number(value, 10, &number)) {
        yield->kept = number;
        yield->recent_gain = (double)number / (double)NM_MAX(record->selections, 1);
    }
}

/* A document type could declare entities that expand without end. */
static void on_doctype(void *context, const char *name, const char *system, const char *public,
                       int has_subset)
{
    (void)name, (void)system, (void)public, (void)has_subset;
    XML_StopParser(((struct reader *)context)->parser, XML_FALSE);
}

enum nm_status nm_test_file_read(struct nm_state_selector *selector, struct nm_machine *machine,
                                 struct nm_span text, struct nm_error *err)
{
    if (text.size > LARGEST_FILE)
        return nm_fail(err, NM_BAD_INPUT, "larger than the limit of %d bytes", LARGEST_FILE);
    struct reader reader = { selector, machine, XML_ParserCreate(NULL), .state = NM_NOT_FOUND };
    if (reader.parser == NULL)
        return nm_fail(err, NM_SYSTEM, "out of memory");
    XML_SetUserData(reader.parser, &reader);
    XML_SetElementHandler(reader.parser, on_start, on_end);
    XML_SetCharacterDataHandler(reader.parser, on_text);
    XML_SetStartDoctypeDeclHandler(reader.parser, on_doctype);
    enum nm_status status = NM_OK;
    if (XML_Parse(reader.parser, (const char *)text.bytes, (int)text.size, 1) != XML_STATUS_OK)
        status = nm_fail(err, NM_BAD_INPUT, "line %lu: %s", XML_GetCurrentLineNumber(reader.parser),
                         XML_ErrorString(XML_GetErrorCode(reader.parser)));
    XML_ParserFree(reader.parser);
    nm_buffer_free(&reader.value);
    return status;
}
