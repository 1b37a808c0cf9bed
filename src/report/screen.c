#include "report/screen.h"

#include "base/cursor.h"
#include "base/log.h"
#include "base/map.h"
#include "base/text.h"
#include "report/advice.h"
#include "report/panel.h"
#include "report/wording.h"

#include <sys/ioctl.h>
#include <unistd.h>

/* The cursor rests at the top of the live screen. So any process can print above the screen
 * without knowing its height: it erases downwards and prints, and the next drawing follows. */
#define ERASE_BELOW "\r\033[J"

enum { COLUMNS = 80, SPEED_SECONDS = 4, LEAST_LINE_SECONDS = 5, MOST_LINE_SECONDS = 300 };

struct nm_screen {
    struct nm_screen_limits limits;
    struct nm_stats_point start;
    struct nm_stats_point older, newer; /* the speed is measured since `older` */
    bool live;
    double next_line; /* in this run's seconds */
    struct nm_map announced;
    struct nm_buffer text;
};

static bool is_terminal(int fd)
{
    const char *kind = getenv("TERM");
    return isatty(fd) && (kind == NULL || strcmp(kind, "dumb") != 0);
}

static struct nm_panel panel_for(int fd)
{
    const char *no_colour = getenv("NO_COLOR");
    struct winsize size = { 0 };
    bool narrow = ioctl(fd, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 && size.ws_col < COLUMNS;
    return (struct nm_panel){
        .columns = (narrow ? size.ws_col : COLUMNS) - 1, /* some terminals wrap at the last */
        .colour = is_terminal(fd) && (no_colour == NULL || *no_colour == '\0'),
        .progress = -1,
    };
}

static void print_above(void *context, const char *line)
{
    (void)context;
    fprintf(stderr, ERASE_BELOW "%s\n", line);
}

/* A finding is announced again if it is confirmed later, or comes back after a fix. */
static bool is_news(struct nm_screen *screen, const struct nm_finding *finding)
{
    return !finding->fixed &&
           nm_map_add(&screen->announced,
                      nm_span_hash(nm_span_of_text(finding->id), finding->confirmed));
}

struct nm_screen *nm_screen_open(struct nm_screen_limits limits, const struct nm_overview *before)
{
    struct nm_screen *screen = nm_alloc(1, sizeof *screen);
    screen->limits = limits;
    screen->live = is_terminal(STDERR_FILENO);
    screen->next_line = 1;
    if (before != NULL)
        screen->start = screen->older = screen->newer = before->now;
    for (size_t i = 0; before != NULL && i < before->findings.count; i++)
        is_news(screen, &before->findings.items[i].finding);
    if (screen->live)
        nm_log_redirect(print_above, NULL);
    return screen;
}

static double progress_of(const struct nm_screen *screen, const struct nm_stats *total)
{
    double progress = -1;
    if (total->suite_total > 0)
        progress = (double)total->suite_done / (double)total->suite_total;
    if (screen->limits.seconds > 0)
        progress =
            NM_MAX(progress, (total->seconds - screen->start.seconds) / screen->limits.seconds);
    if (screen->limits.tests > 0)
        progress = NM_MAX(progress, ((double)total->tests - (double)screen->start.tests) /
                                        (double)screen->limits.tests);
    return NM_MIN(progress, 1);
}

static double recent_speed(struct nm_screen *screen, struct nm_stats_point now)
{
    if (now.seconds >= screen->newer.seconds + SPEED_SECONDS) {
        screen->older = screen->newer;
        screen->newer = now;
    }
    if (now.seconds <= screen->older.seconds || now.tests < screen->older.tests)
        return 0;
    return (double)(now.tests - screen->older.tests) / (now.seconds - screen->older.seconds);
}

static void draw_live(struct nm_screen *screen, const struct nm_panel *panel,
                      const struct nm_overview *overview)
{
    struct nm_buffer *text = &screen->text;
    nm_buffer_add_text(text, ERASE_BELOW "\n");
    if (overview->workers.count == 0)
        nm_buffer_add_text(text, "starting the server\n");
    else
        nm_panel_draw(panel, overview, text);
    size_t lines = 0;
    for (size_t i = 0; i < text->size; i++)
        lines += text->bytes[i] == '\n';
    nm_buffer_printf(text, "\033[%zuA", lines);
    fputs(nm_buffer_text(text), stderr);
}

void nm_screen_show(struct nm_screen *screen, const struct nm_overview *overview)
{
    for (size_t i = 0; i < overview->findings.count; i++) {
        const struct nm_finding *finding = &overview->findings.items[i].finding;
        if (is_news(screen, finding))
            nm_note("found %s, %s%s: %s", finding->id, finding->kind,
                    finding->confirmed ? "" : " (not confirmed)", finding->title);
    }
    struct nm_panel panel = panel_for(STDERR_FILENO);
    panel.progress = progress_of(screen, &overview->total);
    panel.speed = recent_speed(screen, overview->now);
    double seconds = overview->now.seconds - screen->start.seconds;
    nm_buffer_clear(&screen->text);
    if (screen->live) {
        draw_live(screen, &panel, overview);
    } else if (seconds >= screen->next_line) {
        /* Lines thin out, so that the log of a week stays short. */
        screen->next_line =
            seconds + NM_MIN(NM_MAX(seconds / 10, LEAST_LINE_SECONDS), MOST_LINE_SECONDS);
        nm_panel_line(&panel, overview, &screen->text);
        nm_note("%s", nm_buffer_text(&screen->text));
    }
}

void nm_screen_close(struct nm_screen *screen)
{
    if (screen == NULL)
        return;
    if (screen->live) {
        fputs(ERASE_BELOW, stderr);
        nm_log_redirect(NULL, NULL);
    }
    nm_map_free(&screen->announced);
    nm_buffer_free(&screen->text);
    free(screen);
}

/* What follows a newline is a command, and is left whole so that it can be copied. */
static void add_wrapped(struct nm_buffer *out, const char *lead, const char *text, size_t columns)
{
    size_t indent = strlen(lead), column = indent;
    const char *command = strchrnul(text, '\n');
    nm_buffer_add_text(out, lead);
    struct nm_cursor cursor = nm_cursor_over(nm_span_of(text, (size_t)(command - text)));
    for (struct nm_span word; nm_cursor_word(&cursor, &word); column += word.size) {
        if (column > indent && column + 1 + word.size > columns) {
            nm_buffer_printf(out, "\n%*s", (int)indent, "");
            column = indent;
        } else if (column > indent) {
            nm_buffer_add_byte(out, ' ');
            column++;
        }
        nm_text_printable(out, word);
    }
    if (*command != '\0') {
        nm_buffer_printf(out, "\n%*s", (int)indent, "");
        nm_text_printable(out, nm_span_of_text(command + 1));
    }
    nm_buffer_add_byte(out, '\n');
}

void nm_screen_summary(FILE *out, const struct nm_overview *overview)
{
    struct nm_arena arena = { 0 };
    struct nm_buffer text = { 0 };
    struct nm_panel panel = panel_for(fileno(out));
    panel.speed = overview->tests_per_second;
    nm_panel_draw(&panel, overview, &text);
    for (size_t i = 0; i < overview->findings.count; i++) {
        const struct nm_overview_finding *item = &overview->findings.items[i];
        const struct nm_finding *finding = &item->finding;
        add_wrapped(&text, nm_arena_format(&arena, "    %s  ", finding->id),
                    nm_arena_format(&arena, "%s: %s (%s)", finding->kind, finding->title,
                                    nm_finding_standing(item).text),
                    panel.columns);
    }
    struct nm_names advice = nm_advice(overview, &arena);
    if (advice.count > 0)
        nm_buffer_add_text(&text, "\nWhat to try next:\n");
    for (size_t i = 0; i < advice.count; i++)
        add_wrapped(&text, "  - ", advice.items[i], panel.columns);
    const char *report = nm_arena_format(&arena, "%s/report.html", overview->path);
    if (nm_path_exists(report)) {
        nm_buffer_add_text(&text, "\nReport: ");
        nm_text_printable(&text, nm_span_of_text(report));
        nm_buffer_add_byte(&text, '\n');
    }
    fputs(nm_buffer_text(&text), out);
    nm_buffer_free(&text);
    nm_arena_free(&arena);
}
