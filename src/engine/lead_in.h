/* When a prefix is worth a snapshot. Saving one and warming its pages costs as much as a hundred
 * quick tests, so a prefix is played again until that has cost as much, or surely will. */
#ifndef NM_ENGINE_LEAD_IN_H
#define NM_ENGINE_LEAD_IN_H

#include "engine/trial.h"
#include "play/player.h"

/* Of the prefix that was last played again. All zeroes is none. */
struct nm_lead_in {
    uint64_t key, spent;
    bool is_due;
};

bool nm_lead_in_is_due(const struct nm_lead_in *lead_in, const struct nm_trial *trial);
void nm_lead_in_record(struct nm_lead_in *lead_in, const struct nm_trial *trial,
                       const struct nm_run *run);

#endif
