#include "cli/help.h"

#include "base/cursor.h"

enum { WIDTH = 80, HELP_COLUMN = 26, SUMMARY_COLUMN = 12 };

/* Fills lines from the indent on, given that the line so far has `column` characters. */
static void print_wrapped(FILE *out, const char *text, int column, int indent)
{
    if (column >= indent) {
        fputc('\n', out);
        column = 0;
    }
    struct nm_cursor cursor = nm_cursor_over(nm_span_of_text(text));
    for (struct nm_span word; nm_cursor_word(&cursor, &word);) {
        if (column > indent && column + 1 + (int)word.size >= WIDTH) {
            fputc('\n', out);
            column = 0;
        }
        column += fprintf(out, "%*s%.*s", NM_MAX(indent - column, 1), "", (int)word.size,
                          (const char *)word.bytes);
    }
    fputc('\n', out);
}

void nm_help_overview(FILE *out)
{
    fputs("nearmiss: a fuzzer for stateful network servers\n\n"
          "usage: nearmiss COMMAND [ARGUMENTS]\n\n",
          out);
    for (const struct nm_command *const *command = nm_commands; *command != NULL; command++)
        print_wrapped(out, (*command)->summary, fprintf(out, "  %s", (*command)->name),
                      SUMMARY_COLUMN);
    fputs("\nStart with:\n"
          "  nearmiss fuzz PROTOCOL -o out -t 60s -- ./server\n"
          "  nearmiss fuzz auto -i session.pcap -o out -t 60s -- ./server\n\n"
          "nearmiss COMMAND --help gives a command's options, with examples.\n"
          "Exit status: 0 nothing found, 1 a finding or violation, 2 bad input,\n"
          "3 the server or the machine failed.\n",
          out);
}

static void print_option(FILE *out, const struct nm_option *option)
{
    int column = option->letter ? fprintf(out, "  -%c, ", option->letter) : fprintf(out, "  ");
    column += fprintf(out, "--%s", option->name);
    if (option->value != NULL)
        column += fprintf(out, " %s", option->value);
    print_wrapped(out, option->help, column, HELP_COLUMN);
}

void nm_help_command(FILE *out, const struct nm_command *command)
{
    fprintf(out, "usage: nearmiss %s %s\n", command->name, command->operands);
    print_wrapped(out, command->summary, 2, 2);
    if (command->options[0] != NULL)
        fputs("\nOptions:\n", out);
    struct nm_option option;
    for (size_t i = 0; nm_command_option(command, i, &option) != NM_OPT_NONE; i++)
        print_option(out, &option);
    fputs("\nExamples:\n", out);
    struct nm_cursor cursor = nm_cursor_over(nm_span_of_text(command->examples));
    for (struct nm_span line; nm_cursor_line(&cursor, &line);)
        fprintf(out, "  %.*s\n", (int)line.size, (const char *)line.bytes);
}
