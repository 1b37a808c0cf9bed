#include "engine/orphans.h"

enum {
    MOST_ORPHANS = 1024,
    WATCH_ONE_IN = 16, /* most lie on the way into a fault, and are never claimed */
};

void nm_orphans_free(struct nm_orphans *orphans)
{
    free(orphans->features.items);
    free(orphans->claimed.items);
}

void nm_orphans_watch(struct nm_orphans *orphans, struct nm_target *target)
{
    orphans->are_watched = orphans->features.count > 0 && orphans->turns++ % WATCH_ONE_IN == 0;
    if (orphans->are_watched)
        nm_target_watch(target, orphans->features.items, orphans->features.count);
}

static void claim(struct nm_orphans *orphans, uint32_t feature)
{
    struct nm_features *features = &orphans->features;
    for (size_t i = 0; i < features->count; i++) {
        if (features->items[i] == feature) {
            features->items[i] = features->items[--features->count];
            NM_PUSH(orphans->claimed, feature);
            return;
        }
    }
}

void nm_orphans_settle(struct nm_orphans *orphans, struct nm_result *result, bool is_sound)
{
    bool were_watched = orphans->are_watched;
    orphans->are_watched = false;
    for (size_t i = 0;
         !is_sound && i < result->new_feature_count && orphans->features.count < MOST_ORPHANS; i++)
        NM_PUSH(orphans->features, result->new_features[i]);
    if (!is_sound || !were_watched || result->feature_count == 0)
        return;
    orphans->claimed.count = 0;
    for (size_t i = 0; i < result->feature_count; i++)
        claim(orphans, result->features[i]);
    for (size_t i = 0; i < result->new_feature_count; i++)
        NM_PUSH(orphans->claimed, result->new_features[i]);
    result->new_features = orphans->claimed.items;
    result->new_feature_count = orphans->claimed.count;
}
