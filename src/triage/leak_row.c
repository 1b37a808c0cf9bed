#include "triage/leak_row.h"

#include "base/clock.h"

enum {
    /* More than a pool would hold, and far from the usual limit of 1,024. */
    ENOUGH_DESCRIPTORS = 300,
    /* A server may clear up only at its next client, or at its second look. */
    AGED_SESSIONS = 2,
};

enum nm_status nm_leak_row_finish(nm_row_player *play, void *context, size_t played,
                                  struct nm_error *err)
{
    const struct nm_result *result;
    do {
        enum nm_leak_step step = ++played == 1                ? NM_LEAKS_FIRST
                                 : played >= NM_LEAK_SESSIONS ? NM_LEAKS_JUDGED
                                                              : NM_LEAKS_AGAIN;
        NM_TRY(play(context, step, &result, err));
    } while (result->may_leak && played < NM_LEAK_SESSIONS);
    return NM_OK;
}

enum nm_status nm_leak_row_prolong(nm_row_player *play, void *context, double seconds,
                                   struct nm_error *err)
{
    const struct nm_result *result;
    double deadline = nm_clock_seconds() + seconds;
    size_t played = 0;
    do
        NM_TRY(play(context, NM_LEAKS_AGAIN, &result, err));
    while (++played < ENOUGH_DESCRIPTORS && result->descriptors_left > played &&
           result->descriptors_left < ENOUGH_DESCRIPTORS && nm_clock_seconds() < deadline);
    for (int i = 0; i < AGED_SESSIONS; i++)
        NM_TRY(play(context, NM_LEAKS_AGED, &result, err));
    return play(context, NM_LEAKS_JUDGED, &result, err);
}

bool nm_is_descriptor_leak(const struct nm_fault *fault)
{
    return fault->heap != NULL && strcmp(fault->cause, NM_CAUSE_DESCRIPTOR_LEAK) == 0;
}
