#include "base/cursor.h"
#include "base/log.h"
#include "report/panel.h"
#include "report/screen.h"
#include "report/wording.h"
#include "unit/campaign_maker.h"
#include "unit/check.h"

#include <pty.h>
#include <unistd.h>

static struct nm_overview fixture(void)
{
    static struct nm_store *store;
    static struct nm_overview overview;
    if (store == NULL) {
        store = open_campaign(NM_SOURCE_FOLDER "/tests/fixtures/campaign-format-1", NM_STORE_READ);
        CHECK_OK(nm_overview_read(&overview, store, &err));
    }
    return overview;
}

static size_t occurrences(const char *text, const char *wanted)
{
    size_t count = 0;
    for (; (text = strstr(text, wanted)) != NULL; text++)
        count++;
    return count;
}

/* What a screen writes over three ticks of a campaign that makes no progress. */
static const char *shown(bool on_terminal, const struct nm_overview *before)
{
    int ends[2], usual = dup(STDERR_FILENO);
    CHECK((on_terminal ? openpty(&ends[0], &ends[1], NULL, NULL, NULL) : pipe(ends)) == 0);
    struct nm_overview overview = fixture();
    dup2(ends[1], STDERR_FILENO);
    struct nm_screen *screen = nm_screen_open((struct nm_screen_limits){ .seconds = 6 }, before);
    for (int tick = 0; tick < 3; tick++)
        nm_screen_show(screen, &overview);
    nm_warn("mind \033[2J this");
    nm_screen_close(screen);
    dup2(usual, STDERR_FILENO);
    close(usual);
    close(ends[1]);
    static char text[8192];
    size_t size = 0;
    for (ssize_t got; (got = read(ends[0], text + size, sizeof text - 1 - size)) > 0;)
        size += (size_t)got;
    close(ends[0]);
    text[size] = '\0';
    return text;
}

TEST(off_a_terminal_lines_are_plain_and_few)
{
    const char *text = shown(false, NULL);
    CHECK(strchr(text, '\033') == NULL && strchr(text, '\r') == NULL);
    assert_int_equal(occurrences(text, "[3s 50%] 6,000 tests"), 1);
    assert_int_equal(occurrences(text, "found 5f2c9a, crash: SIGSEGV in parse_path"), 1);
}

TEST(a_terminal_is_redrawn_in_colour_unless_no_color_is_set)
{
    setenv("TERM", "xterm", 1);
    unsetenv("NO_COLOR");
    const char *text = shown(true, NULL);
    assert_int_equal(occurrences(text, "####-"), 3);
    CHECK(strstr(text, "\033[0m") != NULL && strstr(text, "\033[Jwarning: mind \\x1b[2J") != NULL);
    setenv("NO_COLOR", "1", 1);
    text = shown(true, NULL);
    CHECK(occurrences(text, "####-") == 3 && strstr(text, "\033[0m") == NULL);
    setenv("TERM", "dumb", 1);
    CHECK(strchr(shown(true, NULL), '\033') == NULL);
}

TEST(a_resumed_run_announces_no_old_finding)
{
    struct nm_overview before = fixture();
    CHECK(strstr(shown(false, &before), "found") == NULL);
}

TEST(no_line_is_wider_than_the_terminal_whatever_the_figures)
{
    struct nm_overview overview = fixture();
    overview.total.tests = overview.total.messages = overview.corpus = UINT64_MAX;
    overview.total.suite_total = UINT64_MAX;
    overview.total.executor = "two\nlines, and \xe5\xae\xbd";
    for (size_t columns = 19; columns < 80; columns += 30) {
        struct nm_buffer text = { 0 };
        nm_panel_draw(&(struct nm_panel){ .columns = columns, .progress = 1 }, &overview, &text);
        size_t lines = 0;
        struct nm_cursor cursor = nm_cursor_over(nm_buffer_span(&text));
        for (struct nm_span line; nm_cursor_line(&cursor, &line); lines++)
            CHECK(line.size <= columns);
        assert_int_equal(lines, 8);
        nm_buffer_free(&text);
    }
}

TEST(figures_read_well_at_their_edges)
{
    assert_string_equal(nm_figure_count(1000005).text, "1,000,005");
    assert_string_equal(nm_figure_duration(0).text, "0s");
    assert_string_equal(nm_figure_duration(59.6).text, "1m00s");
    assert_string_equal(nm_figure_duration(3 * 86400 + 3600).text, "3d01h");
    assert_string_equal(nm_figure_share(0.999).text, "99%");
    assert_string_equal(nm_figure_share(0.29).text, "29%");
    assert_string_equal(nm_figure_stability(&(struct nm_overview){ .stability = 1 }).text,
                        "not measured");
}

RUN_TESTS(CASE(off_a_terminal_lines_are_plain_and_few),
          CASE(a_terminal_is_redrawn_in_colour_unless_no_color_is_set),
          CASE(a_resumed_run_announces_no_old_finding),
          CASE(no_line_is_wider_than_the_terminal_whatever_the_figures),
          CASE(figures_read_well_at_their_edges))
