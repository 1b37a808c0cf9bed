#include "engine/work.h"

#include "base/clock.h"

/* Looking after confirmations costs system calls, so it is not done after every test. */
static const double attend_seconds = 0.05;
/* As often as the screen is drawn. */
static const double save_seconds = 1;

static const struct nm_case *find_donor(void *context, const struct nm_message *message,
                                        size_t *step)
{
    struct nm_work *work = context;
    const struct nm_corpus *corpus = &work->schedule->corpus;
    struct nm_place place;
    if (!nm_corpus_pick(corpus, (uint32_t)message->index, &work->rng, &place))
        return NULL;
    *step = place.step;
    return corpus->entries.items[place.entry].steps;
}

static struct nm_schedule *new_schedule(const struct nm_campaign *campaign)
{
    const struct nm_protocol *protocol = campaign->server.protocol;
    struct nm_schedule *schedule = nm_schedule_new(protocol->message_count + 1);
    schedule->selector.states_by = campaign->states_by;
    schedule->selector.sequences_by = campaign->sequences_by;
    for (size_t i = 0; i < protocol->message_count; i++)
        schedule->message_weights[i] =
            protocol->messages[i].enabled ? protocol->messages[i].weight : 0;
    schedule->message_weights[protocol->unknown->index] = 1;
    return schedule;
}

void nm_work_init(struct nm_work *work, struct nm_job job, struct nm_rng rng)
{
    const struct nm_campaign *campaign = job.campaign;
    const struct nm_protocol *protocol = campaign->server.protocol;
    *work = (struct nm_work){ protocol, job, .rng = rng, .schedule = new_schedule(campaign) };
    nm_seen_init(&work->seen, protocol, campaign->method.parts, &work->schedule->machine);
    work->seen.replies.keeps_every_transition = campaign->method.chooser == NM_CHOOSE_STATE;
    nm_runner_init(&work->runner, &work->job, &work->seen, nm_rng_next(&work->rng));
    nm_keeping_init(&work->keeping, &work->runner, &work->schedule->corpus);
    work->inbox.keeping = &work->keeping;

    work->mutator = (struct nm_mutator){ protocol, &work->rng, work->schedule->message_shares,
                                         find_donor, work };
    nm_mutator_init(&work->mutator);
    for (size_t i = 0; i < campaign->dictionary->list.count; i++)
        nm_words_add(&work->mutator.words[NM_WORDS_DICTIONARY],
                     campaign->dictionary->list.items[i]);
    nm_composer_init(&work->composer, protocol);
}

void nm_work_free(struct nm_work *work)
{
    nm_inbox_free(&work->inbox);
    nm_keeping_free(&work->keeping);
    nm_runner_free(&work->runner);
    nm_seen_free(&work->seen);
    nm_schedule_free(work->schedule);
    nm_mutator_free(&work->mutator);
    nm_composer_free(&work->composer);
    nm_arena_free(&work->scratch);
    nm_buffer_free(&work->bytes);
    free(work->sources.items);
    nm_worker_close(work->job.worker);
    nm_arena_free(&work->job.arena);
}

bool nm_work_is_done(const struct nm_work *work)
{
    return nm_job_is_done(&work->job);
}

enum nm_status nm_work_settle(struct nm_work *work, struct nm_error *err)
{
    struct nm_runner *runner = &work->runner;
    /* Each of the two runs cases, which may give the other more to do. */
    while (nm_triage_has_news(&runner->triage) || runner->novelties.count > 0) {
        NM_TRY(nm_triage_examine(&runner->triage, err));
        NM_TRY(nm_keep_novelties(&work->keeping, err));
    }
    double now = nm_clock_seconds();
    if (now - work->attended_at > attend_seconds) {
        work->attended_at = now;
        NM_TRY(nm_triage_attend(&runner->triage, err));
    }
    if (work->job.began == 0 || now - work->saved_at < save_seconds)
        return NM_OK;
    work->saved_at = now;
    NM_TRY(nm_inbox_fetch(&work->inbox, err));
    return nm_stats_save(runner, &work->sources, false, err);
}

enum nm_status nm_work_test(struct nm_work *work, const struct nm_trial *trial,
                            struct nm_trial_result *result, struct nm_error *err)
{
    NM_TRY(nm_runner_test(&work->runner, trial, result, err));
    return nm_work_settle(work, err);
}
