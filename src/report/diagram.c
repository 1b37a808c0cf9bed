/* The states stand in one column, in the order that a walk from the start meets them. Each box
 * lists its ways out, and an arrow leaves from each such line: down the right side, or back up the
 * left. No label can then lie on another, whatever the machine. */
#include "report/diagram.h"

#include "report/markup.h"
#include "report/wording.h"

#include <math.h>
#include <stdio.h>

enum { MOST_BOXES = 14, MOST_EXITS = 4, NAME_LETTERS = 22, EXIT_LETTERS = 30 };
static const double width = 420, box_left = 70, box_width = 280, head_height = 28, row_height = 16,
                    gap = 14, padding = 9;

/* All the messages that lead from one state to another. */
struct exit {
    size_t messages;
    uint64_t hits;
    const struct nm_transition_stats *busiest;
};

struct box {
    const struct nm_state_stats *state;
    struct exit exits[MOST_BOXES]; /* by the box that they lead to */
    size_t shown[MOST_EXITS], shown_count;
    uint64_t entries;
    double y;
    bool placed;
};

struct diagram {
    struct box boxes[MOST_BOXES];
    size_t count, order[MOST_BOXES];
    bool is_partial;
};

static void choose_states(struct diagram *diagram, const struct nm_state_stats *states,
                          size_t count)
{
    diagram->count = NM_MIN(count, MOST_BOXES);
    diagram->is_partial = count > MOST_BOXES;
    for (size_t i = 0; i < diagram->count; i++)
        diagram->boxes[i].state = &states[i];
    for (size_t i = MOST_BOXES; i < count; i++) {
        struct box *idlest = &diagram->boxes[1];
        for (struct box *box = idlest; box < diagram->boxes + MOST_BOXES; box++)
            idlest = box->state->hits < idlest->state->hits ? box : idlest;
        if (states[i].hits > idlest->state->hits)
            idlest->state = &states[i];
    }
}

static size_t box_named(const struct diagram *diagram, const char *name)
{
    for (size_t i = 0; i < diagram->count; i++)
        if (strcmp(diagram->boxes[i].state->name, name) == 0)
            return i;
    return NM_NOT_FOUND;
}

static void add_transition(struct diagram *diagram, const struct nm_transition_stats *transition)
{
    size_t from = box_named(diagram, transition->from), to = box_named(diagram, transition->to);
    if (to != NM_NOT_FOUND)
        diagram->boxes[to].entries += transition->hits;
    if (from == NM_NOT_FOUND || to == NM_NOT_FOUND)
        return;
    struct exit *exit = &diagram->boxes[from].exits[to];
    exit->messages++;
    exit->hits += transition->hits;
    if (exit->busiest == NULL || transition->hits > exit->busiest->hits)
        exit->busiest = transition;
}

static void choose_exits(struct diagram *diagram, struct box *box)
{
    bool taken[MOST_BOXES] = { false };
    for (;;) {
        size_t best = NM_NOT_FOUND;
        for (size_t to = 0; to < diagram->count; to++)
            if (box->exits[to].messages > 0 && !taken[to] &&
                (best == NM_NOT_FOUND || box->exits[to].hits > box->exits[best].hits))
                best = to;
        if (best == NM_NOT_FOUND)
            return;
        if (box->shown_count == MOST_EXITS) {
            diagram->is_partial = true;
            return;
        }
        taken[best] = true;
        box->shown[box->shown_count++] = best;
    }
}

static double height_of(const struct box *box)
{
    return head_height + row_height * (double)box->shown_count + (box->shown_count > 0 ? 4 : 0);
}

/* Breadth first, then whatever the walk did not meet. Gives the height of the whole. */
static double lay_out(struct diagram *diagram)
{
    size_t met = 0, unmet = 0;
    double y = 2;
    for (size_t at = 0; at < diagram->count; at++) {
        if (at == met) {
            while (diagram->boxes[unmet].placed)
                unmet++;
            diagram->boxes[unmet].placed = true;
            diagram->order[met++] = unmet;
        }
        struct box *box = &diagram->boxes[diagram->order[at]];
        choose_exits(diagram, box);
        box->y = y;
        y += height_of(box) + gap;
        for (size_t i = 0; i < box->shown_count; i++) {
            if (!diagram->boxes[box->shown[i]].placed)
                diagram->order[met++] = box->shown[i];
            diagram->boxes[box->shown[i]].placed = true;
        }
    }
    return y;
}

static void draw_row(const char *style, double y, const char *label, size_t letters, uint64_t hits,
                     struct nm_buffer *out)
{
    char cut[EXIT_LETTERS + sizeof "…"];
    snprintf(cut, sizeof cut, "%.*s%s", (int)letters, label, strlen(label) > letters ? "…" : "");
    nm_markup(out, "<text class='%s' x='%f' y='%f'><title>%s</title>%s</text>", style,
              box_left + padding, y, label, cut);
    nm_markup(out, "<text x='%f' y='%f' text-anchor='end'>%s</text>\n",
              box_left + box_width - padding, y, nm_figure_count(hits).text);
}

static void draw_arrow(double from_y, const struct box *to, uint64_t hits, struct nm_buffer *out)
{
    double to_y = to->y + head_height / 2, side = to_y > from_y ? 1 : -1;
    double x = to_y > from_y ? box_left + box_width : box_left;
    double bend = x + side * NM_MIN(16 + 2.6 * sqrt(fabs(to_y - from_y)), 88), tip = x + side * 6;
    nm_markup(out, "<path class='arrow%s' stroke-width='%f' d='M%f %fC%f %f %f %f %f %f'/>",
              hits == 0 ? " idle" : "", NM_MIN(0.8 + log10((double)hits + 1) / 3, 3), x, from_y,
              bend, from_y, bend, to_y, tip, to_y);
    nm_markup(out, "<path class='tip' d='M%f %fL%f %fv8z'/>\n", x, to_y, x + side * 8, to_y - 4);
}

static void draw_box(const struct diagram *diagram, const struct box *box, struct nm_buffer *out)
{
    nm_markup(out, "<g class='state%s'><rect x='%f' y='%f' width='%f' height='%f' rx='6'/>\n",
              box->state->reached ? "" : " unreached", box_left, box->y, box_width, height_of(box));
    draw_row("name", box->y + 19, box->state->name, NAME_LETTERS,
             NM_MAX(box->state->hits, box->entries), out);
    for (size_t i = 0; i < box->shown_count; i++) {
        const struct exit *exit = &box->exits[box->shown[i]];
        const struct box *to = &diagram->boxes[box->shown[i]];
        double y = box->y + head_height + row_height * ((double)i + 0.5);
        char *label = exit->messages == 1
                          ? nm_format("%s → %s", exit->busiest->message, to->state->name)
                          : nm_format("%s +%zu → %s", exit->busiest->message, exit->messages - 1,
                                      to->state->name);
        draw_row("exit", y + 3, label, EXIT_LETTERS, exit->hits, out);
        free(label);
        draw_arrow(y, to, exit->hits, out);
    }
    nm_markup(out, "</g>\n");
}

void nm_diagram_draw(const char *title, const struct nm_state_stats *states, size_t state_count,
                     const struct nm_transition_stats *transitions, size_t transition_count,
                     struct nm_buffer *out)
{
    struct diagram diagram = { 0 };
    choose_states(&diagram, states, state_count);
    for (size_t i = 0; i < transition_count; i++)
        add_transition(&diagram, &transitions[i]);
    double height = lay_out(&diagram);

    nm_markup(out, "<figure><figcaption><b>%s</b> %s</figcaption>\n", title,
              diagram.is_partial ? "(the busiest part)" : "");
    nm_markup(out, "<svg class='machine' viewBox='0 0 %f %f' role='img' aria-label='%s'>\n", width,
              height, title);
    for (size_t i = 0; i < diagram.count; i++)
        draw_box(&diagram, &diagram.boxes[diagram.order[i]], out);
    nm_markup(out, "</svg></figure>\n");
}
