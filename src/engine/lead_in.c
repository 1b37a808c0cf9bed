#include "engine/lead_in.h"

enum { SAVING_COST = 6000 };

bool nm_lead_in_is_due(const struct nm_lead_in *lead_in, const struct nm_trial *trial)
{
    return lead_in->is_due && lead_in->key == nm_case_key(trial->test, trial->prefix);
}

void nm_lead_in_record(struct nm_lead_in *lead_in, const struct nm_trial *trial,
                       const struct nm_run *run)
{
    lead_in->is_due = false;
    if (run->lead_in_cost == 0)
        return;
    uint64_t key = nm_case_key(trial->test, trial->prefix);
    lead_in->spent = (key == lead_in->key ? lead_in->spent : 0) + run->lead_in_cost;
    lead_in->key = key;
    lead_in->is_due = lead_in->spent + trial->more_to_come * run->lead_in_cost >= SAVING_COST;
}
