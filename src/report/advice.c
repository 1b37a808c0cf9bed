#include "report/advice.h"

#include "report/blockers.h"
#include "report/wording.h"

enum { MOST_NAMED_STATES = 4, ENOUGH_TESTS = 1000 };

/* Each adviser appends its advice, or nothing when the campaign gives no cause for it. */
typedef void adviser(const struct nm_overview *overview, struct nm_buffer *out);

static bool is_acceptance(const struct nm_finding *finding)
{
    return strcmp(finding->kind, "accepted") == 0;
}

static void replay_a_finding(const struct nm_overview *overview, struct nm_buffer *out)
{
    const struct nm_finding *chosen = NULL;
    for (size_t i = 0; i < overview->findings.count; i++) {
        const struct nm_overview_finding *item = &overview->findings.items[i];
        if (nm_finding_stands(&item->finding) && !item->ignored &&
            (chosen == NULL || (is_acceptance(chosen) && !is_acceptance(&item->finding))))
            chosen = &item->finding;
    }
    if (chosen != NULL) {
        nm_buffer_add_text(out, "See a finding again:\n");
        nm_finding_replay_command(overview, chosen, out);
    }
}

static void run_a_test(const struct nm_overview *overview, struct nm_buffer *out)
{
    if (overview->total.tests == 0)
        nm_buffer_add_text(out, "Nothing was tested: the campaign was stopped before its first "
                                "test. Go on with --resume.");
}

static void give_a_login(const struct nm_overview *overview, struct nm_buffer *out)
{
    if (overview->total.only_before_login)
        nm_buffer_add_text(out, "No login was given, so only what lies before the login was "
                                "tested. Give one with --set.");
}

static void look_into_unconfirmed(const struct nm_overview *overview, struct nm_buffer *out)
{
    size_t count = 0;
    for (size_t i = 0; i < overview->findings.count; i++)
        count += !overview->findings.items[i].finding.confirmed;
    if (count > 0)
        nm_buffer_printf(out,
                         "%s did not show again on a fresh server. The cause may be timing, or a "
                         "value that the server draws when it starts. Each report.txt has what was "
                         "seen.",
                         nm_figure_counted(count, "fault").text);
}

static void reach_every_state(const struct nm_overview *overview, struct nm_buffer *out)
{
    const char *refusal = "";
    size_t unreached = 0;
    for (size_t i = 0; overview->total.tests > 0 && i < overview->total.states.count; i++) {
        const struct nm_state_stats *state = &overview->total.states.items[i];
        if (state->reached)
            continue;
        if (unreached++ < MOST_NAMED_STATES)
            nm_buffer_printf(out, "%s%s", unreached == 1 ? "No valid session reached " : ", ",
                             state->name);
        refusal = *refusal == '\0' ? state->refusal : refusal;
    }
    if (unreached > MOST_NAMED_STATES)
        nm_buffer_printf(out, " and %zu more", unreached - MOST_NAMED_STATES);
    if (*refusal != '\0')
        nm_buffer_printf(out, " (the server said: %.120s)", refusal);
    if (unreached > 0)
        nm_buffer_add_text(out, ". Give what the server expects with --set, or turn the feature "
                                "on in its configuration.");
}

static void steady_the_server(const struct nm_overview *overview, struct nm_buffer *out)
{
    if (overview->stability < 0.95)
        nm_buffer_printf(out,
                         "Only %s of the audited cases drew the same replies on a fresh server. "
                         "Turn off its rate limits and lock-outs, or try --executor restart.",
                         nm_figure_share(overview->stability).text);
}

static void get_past_the_parser(const struct nm_overview *overview, struct nm_buffer *out)
{
    if (overview->total.tests >= ENOUGH_TESTS && overview->invalid_rate > 0.95)
        nm_buffer_printf(out,
                         "The server rejected %s of the tests. Check the protocol and the --set "
                         "values, or give sessions that it accepts with -i.",
                         nm_figure_share(overview->invalid_rate).text);
}

static void get_feedback(const struct nm_overview *overview, struct nm_buffer *out)
{
    if (overview->total.tests > 0 && nm_coverage_unit(overview) == NULL)
        nm_buffer_printf(
            out, "Only replies guided this campaign. Coverage needs %s",
            overview->settings->command.count == 0
                ? "a server that nearmiss starts itself: -- SERVER [ARG...]"
                : "native code; name a library that does the work with --cover-library.");
}

static void cover_every_rule(const struct nm_overview *overview, struct nm_buffer *out)
{
    uint64_t gaps = overview->total.rules.count - overview->now.rules_covered;
    if (gaps > 0 && overview->total.tests > 0)
        nm_buffer_printf(out,
                         "%s %s not been broken alone. The rule table in report.html gives the "
                         "cause of each gap.",
                         nm_figure_counted(gaps, "rule").text, gaps == 1 ? "has" : "have");
}

/* The first moment at which the campaign had all that it has now. */
static struct nm_stats_point last_gain(const struct nm_overview *overview)
{
    struct nm_stats_point gain = overview->now;
    for (size_t i = overview->series.count; i-- > 0;) {
        const struct nm_stats_point *then = &overview->series.items[i];
        bool has_coverage = overview->now.coverage > 0;
        if (has_coverage ? then->coverage >= overview->now.coverage
                         : then->states >= overview->now.states)
            gain = *then;
    }
    return gain;
}

/* For the second half of its time, and through enough tests to tell. */
static bool is_flat(const struct nm_overview *overview)
{
    enum { BARREN_TESTS = 20000, BARREN_SECONDS = 30 };
    struct nm_stats_point gain = last_gain(overview), now = overview->now;
    return overview->total.suite_total == 0 && gain.seconds <= now.seconds / 2 &&
           (now.tests >= gain.tests + BARREN_TESTS || now.seconds >= gain.seconds + BARREN_SECONDS);
}

static void open_the_way(const struct nm_overview *overview, struct nm_buffer *out)
{
    if (overview->total.tests < ENOUGH_TESTS && !is_flat(overview))
        return;
    struct nm_stats_point gain = last_gain(overview);
    if (is_flat(overview))
        nm_buffer_printf(
            out, "The campaign has been flat since %s: the %s after that reached nothing new. ",
            nm_figure_duration(gain.seconds).text,
            nm_figure_counted(overview->now.tests - NM_MIN(gain.tests, overview->now.tests), "test")
                .text);
    if (!nm_advise_on_settings(overview, out) && is_flat(overview))
        nm_buffer_add_text(out, "Add real sessions with -i or a dictionary with -x, or turn on "
                                "more of the server's features.");
}

static void vary_a_message(const struct nm_overview *overview, struct nm_buffer *out)
{
    if (overview->total.tests >= ENOUGH_TESTS)
        nm_advise_on_messages(overview, out);
}

static void go_on(const struct nm_overview *overview, struct nm_buffer *out)
{
    if (overview->now.tests == 0 || overview->total.suite_total > 0 || is_flat(overview))
        return;
    nm_buffer_printf(out, "%s Go on with --resume%s.",
                     overview->now.seconds < 60 ? "This was a short campaign."
                                                : "The campaign was still reaching new ground.",
                     overview->settings->command.count > 0 ? ", and add cores with -j"
                                                           : " and --connect");
}

static void look_for_silent_faults(const struct nm_overview *overview, struct nm_buffer *out)
{
    if (overview->total.tests >= ENOUGH_TESTS && overview->findings.count == 0)
        nm_buffer_add_text(out, "Many memory errors do not crash a plain build. If this was one, "
                                "run the campaign on a build with -fsanitize=address.");
}

static void pin_down_wild_faults(const struct nm_overview *overview, struct nm_buffer *out)
{
    size_t unsteady = 0;
    for (size_t i = 0; i < overview->findings.count; i++) {
        const struct nm_finding *finding = &overview->findings.items[i].finding;
        unsteady += finding->frames.count > 0 && strcmp(finding->kind, "crash") == 0 &&
                    nm_finding_stands(finding) && finding->recurred < finding->attempts;
    }
    if (unsteady > 0)
        nm_buffer_add_text(out, "A crash that recurs only at times often lies far from its cause, "
                                "and one cause can give several. Replay the findings on a build "
                                "with -fsanitize=address.");
}

static void mind_other_builds(const struct nm_overview *overview, struct nm_buffer *out)
{
    if (overview->other_builds > 0)
        nm_buffer_printf(out,
                         "Coverage is that of the server's latest build, and leaves out %s. "
                         "--resume runs every case on the present one.",
                         nm_figure_counted(overview->other_builds, "other").text);
}

static adviser *const advisers[] = {
    replay_a_finding,       look_into_unconfirmed, run_a_test,          give_a_login,
    reach_every_state,      steady_the_server,     get_past_the_parser, get_feedback,
    open_the_way,           vary_a_message,        cover_every_rule,    go_on,
    look_for_silent_faults, pin_down_wild_faults,  mind_other_builds,
};

struct nm_names nm_advice(const struct nm_overview *overview, struct nm_arena *arena)
{
    struct nm_names advice = { 0 };
    struct nm_buffer text = { 0 };
    for (size_t i = 0; i < NM_COUNT(advisers); i++) {
        nm_buffer_clear(&text);
        advisers[i](overview, &text);
        if (text.size > 0)
            NM_ARENA_PUSH(arena, advice, nm_arena_text(arena, nm_buffer_span(&text)));
    }
    nm_buffer_free(&text);
    return advice;
}
