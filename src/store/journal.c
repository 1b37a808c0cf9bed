#include "store/journal.h"

#include "base/cursor.h"
#include "base/log.h"
#include "store/layout.h"

#include <errno.h>
#include <inttypes.h>

enum { CASE_TAG = 'c', FINDING_TAG = 'f', LONGEST_RUN = 64 };

/* Seven bits a byte, lowest first; the top bit says that more follow. */
static void add_number(struct nm_buffer *out, uint64_t number)
{
    for (; number >= 0x80; number >>= 7)
        nm_buffer_add_byte(out, (uint8_t)(number | 0x80));
    nm_buffer_add_byte(out, (uint8_t)number);
}

static bool take_number(struct nm_cursor *cursor, uint64_t *out)
{
    *out = 0;
    uint64_t byte;
    for (unsigned shift = 0; shift < 64 && nm_cursor_big_endian(cursor, 1, &byte); shift += 7) {
        *out |= (byte & 0x7f) << shift;
        if (byte < 0x80)
            return true;
    }
    return false;
}

static void add_text(struct nm_buffer *out, const char *text)
{
    struct nm_span span = nm_span_of_text(text == NULL ? "" : text);
    add_number(out, span.size);
    nm_buffer_add(out, span);
}

static bool take_text(struct nm_cursor *cursor, struct nm_arena *arena, const char **out)
{
    uint64_t size;
    struct nm_span text;
    if (!take_number(cursor, &size) || !nm_cursor_take(cursor, size, &text))
        return false;
    *out = nm_arena_text(arena, text);
    return true;
}

static int compare_features(const void *a, const void *b)
{
    uint32_t left = *(const uint32_t *)a, right = *(const uint32_t *)b;
    return (left > right) - (left < right);
}

/* Blocks that run together lie together, so features are stored as a gap and a run, in turn. */
static void add_features(struct nm_buffer *out, const uint32_t *features, size_t given)
{
    uint32_t *sorted = nm_alloc(given + 1, sizeof *sorted);
    if (given > 0)
        memcpy(sorted, features, given * sizeof *sorted);
    qsort(sorted, given, sizeof *sorted, compare_features);
    size_t count = 0;
    for (size_t i = 0; i < given; i++)
        if (count == 0 || sorted[i] != sorted[count - 1])
            sorted[count++] = sorted[i];

    add_number(out, count);
    uint64_t next = 0;
    for (size_t i = 0, run; i < count; i += run) {
        for (run = 1; run < LONGEST_RUN && i + run < count && sorted[i + run] == sorted[i] + run;)
            run++;
        add_number(out, sorted[i] - next);
        add_number(out, run);
        next = sorted[i] + run;
    }
    free(sorted);
}

static bool take_features(struct nm_cursor *cursor, struct nm_arena *arena, struct nm_kept *kept)
{
    uint64_t count, next = 0, gap, run;
    if (!take_number(cursor, &count) || count > nm_cursor_left(cursor) / 2 * LONGEST_RUN)
        return false;
    uint32_t *features = NM_NEW(arena, uint32_t, count);
    kept->features = features;
    while (kept->feature_count < count) {
        if (!take_number(cursor, &gap) || !take_number(cursor, &run) || gap > UINT32_MAX ||
            run > count - kept->feature_count || next + gap + run > (uint64_t)UINT32_MAX + 1)
            return false;
        for (next += gap; run > 0; run--)
            features[kept->feature_count++] = (uint32_t)next++;
    }
    return true;
}

static bool take_transitions(struct nm_cursor *cursor, struct nm_arena *arena, struct nm_kept *kept)
{
    uint64_t count;
    if (!take_number(cursor, &count) || count > nm_cursor_left(cursor) / sizeof(uint64_t))
        return false;
    uint64_t *transitions = NM_NEW(arena, uint64_t, count);
    kept->transitions = transitions;
    for (; kept->transition_count < count; kept->transition_count++)
        if (!nm_cursor_little_endian(cursor, sizeof(uint64_t), transitions++))
            return false;
    return true;
}

void nm_journal_encode(const struct nm_journal_note *note, struct nm_buffer *out)
{
    const struct nm_kept *kept = &note->kept;
    add_number(out, note->is_finding ? FINDING_TAG : CASE_TAG);
    add_text(out, kept->name);
    add_text(out, kept->worker);
    add_text(out, kept->rule);
    add_number(out, (uint64_t)(kept->time * 1000 + 0.5));
    add_number(out, kept->identity);
    add_number(out, kept->cost);
    add_features(out, kept->features, kept->feature_count);
    add_number(out, kept->transition_count);
    for (size_t i = 0; i < kept->transition_count; i++)
        nm_buffer_add_little_endian(out, sizeof(uint64_t), kept->transitions[i]);
}

bool nm_journal_decode(struct nm_span bytes, struct nm_arena *arena, struct nm_journal_note *out)
{
    struct nm_cursor cursor = nm_cursor_over(bytes);
    struct nm_kept kept = { 0 };
    uint64_t tag, milliseconds;
    if (!take_number(&cursor, &tag) || (tag != CASE_TAG && tag != FINDING_TAG) ||
        !take_text(&cursor, arena, &kept.name) || !nm_disk_is_plain_name(kept.name) ||
        !take_text(&cursor, arena, &kept.worker) || !take_text(&cursor, arena, &kept.rule) ||
        !take_number(&cursor, &milliseconds) || milliseconds >> 48 != 0 ||
        !take_number(&cursor, &kept.identity) || !take_number(&cursor, &kept.cost) ||
        !take_features(&cursor, arena, &kept) || !take_transitions(&cursor, arena, &kept))
        return false;
    kept.time = (double)milliseconds / 1000;
    *out = (struct nm_journal_note){ tag == FINDING_TAG, kept };
    return true;
}

void nm_journal_free(struct nm_journal *journal)
{
    nm_buffer_free(&journal->bytes);
}

static struct nm_disk_name name_of(uint64_t number)
{
    return nm_disk_name(NM_JOURNAL "/%08" PRIu64, number);
}

enum nm_status nm_journal_append(struct nm_journal *journal, const struct nm_journal_note *note,
                                 struct nm_error *err)
{
    nm_buffer_clear(&journal->bytes);
    nm_journal_encode(note, &journal->bytes);
    struct nm_disk_name draft = nm_disk_draft_name();
    int errnum = nm_disk_fill(journal->disk, draft.text, nm_buffer_span(&journal->bytes));
    journal->vacant = NM_MAX(journal->vacant, journal->unread);
    while (errnum == 0 || errnum == EEXIST) {
        errnum = nm_disk_claim(journal->disk, draft.text, name_of(journal->vacant).text);
        if (errnum == 0)
            break;
        journal->vacant += errnum == EEXIST;
    }
    nm_disk_remove(journal->disk, draft.text);
    NM_TRY(nm_disk_written(journal->disk, name_of(journal->vacant).text, errnum, err));
    /* With nobody else's note in between, there is no need to read our own back. */
    journal->unread += journal->unread == journal->vacant;
    journal->vacant++;
    return NM_OK;
}

bool nm_journal_next(struct nm_journal *journal, struct nm_arena *arena,
                     struct nm_journal_note *out)
{
    for (;;) {
        struct nm_disk_name name = name_of(journal->unread);
        nm_buffer_clear(&journal->bytes);
        int errnum = nm_disk_read(journal->disk, name.text, &journal->bytes);
        if (errnum == ENOENT || (errnum != 0 && !nm_disk_has(journal->disk, name.text)))
            return false;
        journal->unread++;
        if (errnum == 0 && nm_journal_decode(nm_buffer_span(&journal->bytes), arena, out))
            return true;
        nm_warn("%s/%s is damaged, and is passed over", journal->disk->path, name.text);
    }
}
