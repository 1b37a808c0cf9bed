#include "engine/campaign/campaign.h"

#include "base/clock.h"
#include "base/log.h"
#include "engine/fuzzer.h"
#include "report/screen.h"

#include <unistd.h>

enum { SLOW_START_SECONDS = 8 };

struct watch {
    const struct nm_campaign *campaign;
    struct nm_overview overview;
    struct nm_screen *screen;
    double started; /* 0 once the user has been told of a slow start */
    uint64_t tests_before;
};

static enum nm_status work(void *context, struct nm_pool_member *member, struct nm_error *err)
{
    return nm_fuzzer_run(((struct watch *)context)->campaign, member, err);
}

static enum nm_status look(void *context, struct nm_error *err)
{
    struct watch *watch = context;
    const struct nm_store *store = watch->campaign->store;
    if (watch->campaign->joined && !isatty(STDERR_FILENO) && !nm_overview_is_due(store))
        return NM_OK;
    NM_TRY(nm_overview_publish(&watch->overview, store, err));
    if (watch->started > 0 && nm_clock_seconds() - watch->started > SLOW_START_SECONDS &&
        watch->overview.total.tests == watch->tests_before) {
        nm_note("no test yet: waiting for the server");
        watch->started = 0;
    }
    nm_screen_show(watch->screen, &watch->overview);
    return NM_OK;
}

enum nm_status nm_campaign_run(const struct nm_campaign *campaign, uint64_t *tests,
                               struct nm_error *err)
{
    struct watch watch = { .campaign = campaign, .started = nm_clock_seconds() };
    bool is_new = nm_store_is_new(campaign->store);
    enum nm_status status =
        is_new ? NM_OK : nm_overview_read(&watch.overview, campaign->store, err);
    if (status == NM_OK) {
        struct nm_screen_limits limits = { campaign->seconds, campaign->tests };
        watch.tests_before = watch.overview.total.tests;
        watch.screen = nm_screen_open(limits, is_new ? NULL : &watch.overview);
        status = nm_pool_run(
            &(struct nm_pool_plan){ campaign->workers, watch.tests_before, work, look, &watch },
            tests, err);
        nm_screen_close(watch.screen);
    }
    nm_overview_free(&watch.overview);
    return status;
}
