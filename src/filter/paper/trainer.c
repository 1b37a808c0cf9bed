#include "filter/paper/trainer.h"

#include "base/error.h"

enum {
    LEAST_OF_EACH_CLASS = 50,
    STEPS_IN_A_ROUND = 1000,
    SCORED_AT_ONCE = 4, /* of each class */
};

void nm_trainer_init(struct nm_trainer *trainer, struct nm_rng *rng)
{
    for (unsigned size = 0; size < NM_HIDDEN_SIZES; size++)
        nm_qrnn_init(&trainer->networks[size], NM_QRNN_LEAST_HIDDEN + size, rng);
}

bool nm_trainer_ready(const struct nm_trainer *trainer)
{
    for (int invalid = 0; invalid < 2; invalid++)
        if (trainer->samples.fair[invalid] < LEAST_OF_EACH_CLASS ||
            !nm_samples_can_draw(&trainer->samples, invalid))
            return false;
    return true;
}

static bool enters(const struct nm_trainer *trainer, size_t entrant)
{
    return trainer->rounds < NM_OPENING_ROUNDS || entrant == trainer->rounds % NM_HIDDEN_SIZES ||
           trainer->networks[entrant].hidden == trainer->chosen.hidden;
}

/* A batch is one sample of each class. */
static double train(struct nm_trainer *trainer, struct nm_rng *rng, struct nm_qrnn_work *work)
{
    struct nm_qrnn *network = &trainer->networks[trainer->entrant];
    struct nm_qrnn_optimizer *optimizer = &trainer->optimizers[trainer->entrant];
    double cost = nm_qrnn_step_cost(network->hidden);
    for (int invalid = 0; invalid < 2; invalid++) {
        const struct nm_test_sample *sample = nm_samples_draw(&trainer->samples, invalid, rng);
        nm_qrnn_learn(network, &sample->mask, invalid, rng, &optimizer->gradient, work);
        cost += nm_qrnn_learn_cost(network->hidden, sample->mask.length);
    }
    nm_qrnn_step(network, optimizer, work);
    trainer->steps++;
    return cost;
}

static double score(struct nm_trainer *trainer, struct nm_qrnn_work *work)
{
    const struct nm_qrnn *network = &trainer->networks[trainer->entrant];
    struct nm_paper_filter_trial *trial = &trainer->trials[trainer->entrant];
    double total = 0;
    for (int invalid = 0; invalid < 2; invalid++) {
        const struct nm_sample_ring *ring = &trainer->samples.held_out[invalid];
        size_t end = NM_MIN(trainer->scored + SCORED_AT_ONCE, nm_ring_count(ring));
        for (size_t i = trainer->scored; i < end; i++) {
            const struct nm_test_sample *sample = &ring->items[i];
            float odds = nm_qrnn_predict(network, &sample->mask, work);
            double cost = nm_qrnn_predict_cost(network->hidden, sample->mask.length);
            for (size_t cut = 0; cut < NM_CUTS; cut++) {
                bool predicted = odds > nm_cut_odds(cut);
                trial->tests[cut].counts[invalid][predicted]++;
                trial->costs[cut].counts[invalid][predicted] += sample->cost;
            }
            trial->predicting[invalid] += cost;
            total += cost;
        }
    }
    trainer->scored += SCORED_AT_ONCE;
    return total;
}

/* A tie goes to the smaller network, which is cheaper to ask. */
static void end_round(struct nm_trainer *trainer)
{
    size_t winner = 0;
    double best = -1;
    for (size_t entrant = 0; entrant < NM_HIDDEN_SIZES; entrant++) {
        double f1 = nm_confusion_score(&trainer->trials[entrant].tests[0]).f1;
        if (enters(trainer, entrant) && f1 > best) {
            winner = entrant;
            best = f1;
        }
    }
    trainer->chosen = trainer->networks[winner];
    trainer->chosen_trial = trainer->trials[winner];
    memset(trainer->trials, 0, sizeof trainer->trials);
    trainer->rounds++;
    trainer->entrant = 0;
}

double nm_trainer_advance(struct nm_trainer *trainer, struct nm_rng *rng, struct nm_qrnn_work *work)
{
    const struct nm_sample_ring *held_out = trainer->samples.held_out;
    if (enters(trainer, trainer->entrant)) {
        if (trainer->steps < STEPS_IN_A_ROUND)
            return train(trainer, rng, work);
        if (trainer->scored < NM_MAX(nm_ring_count(&held_out[0]), nm_ring_count(&held_out[1])))
            return score(trainer, work);
    }
    trainer->steps = trainer->scored = 0;
    if (++trainer->entrant == NM_HIDDEN_SIZES)
        end_round(trainer);
    return 0;
}
