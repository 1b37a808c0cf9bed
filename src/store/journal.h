/* OUT/journal: a note for each kept case and each finding, in files numbered from 0 with no gap. A
 * writer claims the first free number. A reader asks for the number after the last that it read, so
 * learning what is new needs no listing, whatever the size of the corpus or the count of workers.
 */
#ifndef NM_STORE_JOURNAL_H
#define NM_STORE_JOURNAL_H

#include "store/disk.h"
#include "store/worker.h"

struct nm_journal_note {
    bool is_finding;     /* then the name is its id, and only worker and time mean anything */
    struct nm_kept kept; /* without its text */
};

void nm_journal_encode(const struct nm_journal_note *note, struct nm_buffer *out);

/* What the note points to lives in the arena. False when the bytes are not a whole note. */
NM_MUST_USE bool nm_journal_decode(struct nm_span bytes, struct nm_arena *arena,
                                   struct nm_journal_note *out);

/* Start with { .disk = disk }. */
struct nm_journal {
    const struct nm_disk *disk;
    uint64_t unread, vacant; /* the next number to read; none below `vacant` is free */
    struct nm_buffer bytes;
};

void nm_journal_free(struct nm_journal *journal);

NM_MUST_USE enum nm_status nm_journal_append(struct nm_journal *journal,
                                             const struct nm_journal_note *note,
                                             struct nm_error *err);

/* False when there is no more for now. A damaged note gets a warning and is passed over. */
NM_MUST_USE bool nm_journal_next(struct nm_journal *journal, struct nm_arena *arena,
                                 struct nm_journal_note *out);

#endif
