/* Tries the usual checksums in the usual places, and believes one when chance cannot explain how
 * often it fits. */
#include "learn/study.h"

#include "crypto/hooks.h"

enum {
    REQUESTS_TRIED = 48,
    LONGEST_TRIED = 2048,
    LAST_OFFSET = 32,
    LAST_START = 12,
    ENOUGH_BITS = 28, /* about a thousand guesses are made */
};

static const struct algorithm {
    const char *name;
    size_t width;
} algorithms[] = {
    { "crc32", 4 },        { "crc32c", 4 },      { "adler32", 4 },
    { "crc16_modbus", 2 }, { "crc16_ccitt", 2 }, { "crc16_xmodem", 2 },
    { "internet", 2 },     { "sum8", 1 },        { "xor8", 1 },
};

enum place {
    PLACE_TRAILER,     /* last, over the bytes from `at` */
    PLACE_BEFORE_REST, /* at `at`, over what follows */
    PLACE_INSIDE,      /* at `at`, over the whole message */
};

struct guess {
    const struct nm_hook *hook;
    const struct nm_number_form *form;
    enum place place;
    size_t at;
};

static const struct nm_hook *find_hook(const char *name)
{
    for (const struct nm_hook_family *const *family = nm_hook_families; *family; family++)
        for (const struct nm_hook *hook = (*family)->hooks; hook->name != NULL; hook++)
            if ((*family)->name[0] == 0 && strcmp(hook->name, name) == 0)
                return hook;
    return NULL;
}

/* The checksum's bytes in the request, or nothing when the guess is wrong there. */
static struct nm_span test_guess(const struct guess *guess, const struct nm_exchange *exchange,
                                 struct nm_arena *scratch)
{
    struct nm_span bytes = exchange->request.bytes;
    size_t width = guess->form->width;
    if (bytes.size < guess->at + width + 2)
        return NM_SPAN("");
    size_t offset = guess->place == PLACE_TRAILER ? bytes.size - width : guess->at;
    struct nm_span field = nm_span_slice(bytes, offset, width);
    uint64_t stored;
    if (nm_number_read(guess->form, field, 0, &stored) == 0 || stored == 0 ||
        nm_is_marked(&exchange->marks, field))
        return NM_SPAN("");

    struct nm_value covered[3] = { { .bytes = nm_span_slice(bytes, offset + width, SIZE_MAX) } };
    if (guess->place == PLACE_TRAILER) {
        covered[0].bytes = nm_span_slice(bytes, guess->at, offset - guess->at);
    } else if (guess->place == PLACE_INSIDE) {
        covered[2] = covered[0];
        covered[0].bytes = nm_span_slice(bytes, 0, offset);
        covered[1].bytes = nm_span_slice(NM_SPAN("\0\0\0\0"), 0, width);
    }
    nm_arena_reset(scratch);
    struct nm_hook_context context = { .arena = scratch };
    struct nm_value sum = { 0 };
    bool fits =
        guess->hook->compute(&context, NULL, covered, guess->place == PLACE_INSIDE ? 3 : 1, &sum) &&
        sum.number == stored;
    return fits ? field : NM_SPAN("");
}

static bool is_convincing(const struct nm_study *study, const struct guess *guess,
                          struct nm_arena *scratch)
{
    struct nm_span values[REQUESTS_TRIED];
    size_t distinct = 0;
    size_t fits = 0;
    size_t tried = 0;
    for (size_t i = 0; i < study->requests.count && tried < REQUESTS_TRIED; i++) {
        if (study->requests.items[i]->request.bytes.size > LONGEST_TRIED)
            continue;
        tried++;
        struct nm_span field = test_guess(guess, study->requests.items[i], scratch);
        if (field.size == 0)
            continue;
        fits++;
        size_t known = 0;
        while (known < distinct && !nm_span_equal(values[known], field))
            known++;
        values[known] = field;
        distinct += known == distinct;
    }
    return distinct * guess->form->width * 8 >= ENOUGH_BITS &&
           (guess->form->width == 4 || fits * 2 > tried);
}

static const char *derivation(const struct guess *guess, struct nm_arena *arena)
{
    const char *name = guess->hook->name;
    if (guess->place != PLACE_TRAILER)
        return nm_arena_format(arena, "%s(%s)", name,
                               guess->place == PLACE_INSIDE ? "message" : "rest");
    return nm_arena_format(arena, "%s(slice(message, %zu, size(message) - %zu))", name, guess->at,
                           guess->at + guess->form->width);
}

static void try_guess(struct nm_study *study, const struct guess *guess, struct nm_arena *scratch)
{
    if (!is_convincing(study, guess, scratch))
        return;
    const char *text = derivation(guess, &study->arena);
    for (size_t i = 0; i < study->requests.count; i++) {
        struct nm_exchange *exchange = study->requests.items[i];
        bool has_one = false;
        for (size_t m = 0; m < exchange->marks.count; m++)
            has_one |= exchange->marks.items[m].role == NM_ROLE_CHECKSUM;
        if (!has_one) /* where all bytes add up to zero, each is the sum of the others */
            nm_mark(&exchange->marks, &study->arena,
                    (struct nm_part){ NM_ROLE_CHECKSUM, test_guess(guess, exchange, scratch),
                                      .form = guess->form, .checksum = text });
    }
}

void nm_study_checksum(struct nm_study *study)
{
    struct nm_arena scratch = { 0 };
    for (size_t i = 0; i < NM_COUNT(algorithms); i++) {
        size_t width = algorithms[i].width;
        struct guess guess = { find_hook(algorithms[i].name) };
        for (unsigned order = 0; guess.hook != NULL && order < NM_MIN(width, 2); order++) {
            guess.form = nm_number_form(width, order);
            for (guess.place = PLACE_TRAILER; guess.place <= PLACE_INSIDE; guess.place++)
                for (guess.at = 0;
                     guess.at <= (guess.place == PLACE_TRAILER ? LAST_START : LAST_OFFSET);
                     guess.at++)
                    try_guess(study, &guess, &scratch);
        }
    }
    nm_arena_free(&scratch);
}
