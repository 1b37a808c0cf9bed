#include "plan/corpus.h"

void nm_corpus_free(struct nm_corpus *corpus)
{
    for (size_t i = 0; i < corpus->by_message.count; i++)
        free(corpus->by_message.items[i].items);
    free(corpus->by_message.items);
    free(corpus->entries.items);
    free(corpus->valid.items);
    nm_arena_free(&corpus->arena);
    *corpus = (struct nm_corpus){ 0 };
}

static void index_place(struct nm_corpus *corpus, struct nm_place place)
{
    uint32_t message = corpus->entries.items[place.entry].visits[place.step].message;
    while (corpus->by_message.count <= message)
        NM_PUSH(corpus->by_message, (struct nm_places){ 0 });
    NM_PUSH(corpus->by_message.items[message], place);
}

uint32_t nm_corpus_add(struct nm_corpus *corpus, const struct nm_entry *entry)
{
    struct nm_entry kept = *entry;
    struct nm_visit *visits = NM_NEW(&corpus->arena, struct nm_visit, entry->length);
    kept.visits = memcpy(visits, entry->visits, entry->length * sizeof *visits);
    kept.name = nm_arena_text(&corpus->arena, nm_span_of_text(entry->name));
    kept.focus = NM_MIN(entry->focus, entry->length - 1);
    uint32_t index = (uint32_t)corpus->entries.count;
    NM_PUSH(corpus->entries, kept);

    if (kept.merit == NM_MERIT_VALID) {
        for (uint32_t step = 0; step < kept.length; step++) {
            index_place(corpus, (struct nm_place){ index, step });
            NM_PUSH(corpus->valid, (struct nm_place){ index, step });
        }
    } else {
        index_place(corpus, (struct nm_place){ index, (uint32_t)kept.focus });
    }
    return index;
}

bool nm_corpus_pick(const struct nm_corpus *corpus, uint32_t message, struct nm_rng *rng,
                    struct nm_place *out)
{
    if (message >= corpus->by_message.count || corpus->by_message.items[message].count == 0)
        return false;
    /* The better of a few, or the many cases kept for a transition would crowd out the rest. */
    const struct nm_places *places = &corpus->by_message.items[message];
    enum nm_merit best = NM_MERIT_NONE;
    for (size_t tries = 0; tries < 4 && best < NM_MERIT_CODE; tries++) {
        struct nm_place place = places->items[nm_rng_below(rng, places->count)];
        enum nm_merit merit = corpus->entries.items[place.entry].merit;
        if (merit >= best)
            *out = place;
        best = NM_MAX(best, merit);
    }
    return true;
}
