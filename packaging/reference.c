/* Makes the man page and the bash completion from the tables of commands, so that neither can fall
 * behind the program.
 *
 * usage: reference man|bash TEMPLATE OUTPUT
 *
 * In the template, a line that ends with @COMMANDS@ gives way to what the tables say. */
#include "base/cursor.h"
#include "base/text.h"
#include "cli/command.h"
#include "protocol/builtin.h"

#include <stdio.h>

static void add_roff(struct nm_buffer *out, const char *text)
{
    nm_buffer_add_text(out, "\\&"); /* or a dot at the start of a line would be a request */
    for (; *text != '\0'; text++) {
        const char *escape = *text == '\\'   ? "\\e"
                             : *text == '-'  ? "\\-"
                             : *text == '\'' ? "\\(aq"
                             : *text == '\n' ? "\n\\&"
                                             : NULL;
        nm_buffer_add(out, escape != NULL ? nm_span_of_text(escape) : nm_span_of(text, 1));
    }
}

static void add_man_option(struct nm_buffer *out, const struct nm_option *option)
{
    nm_buffer_add_text(out, ".TP\n\\fB");
    if (option->letter != 0)
        nm_buffer_printf(out, "\\-%c, ", option->letter);
    nm_buffer_add_text(out, "\\-\\-");
    add_roff(out, option->name);
    nm_buffer_add_text(out, "\\fI ");
    add_roff(out, option->value != NULL ? option->value : "");
    nm_buffer_add_text(out, "\\fR\n");
    add_roff(out, option->help);
    nm_buffer_add_byte(out, '\n');
}

static void add_man_commands(struct nm_buffer *out)
{
    for (const struct nm_command *const *command = nm_commands; *command != NULL; command++) {
        nm_buffer_printf(out, ".SS nearmiss %s ", (*command)->name);
        add_roff(out, (*command)->operands);
        nm_buffer_add_byte(out, '\n');
        add_roff(out, (*command)->summary);
        nm_buffer_add_byte(out, '\n');
        struct nm_option option;
        for (size_t i = 0; nm_command_option(*command, i, &option) != NM_OPT_NONE; i++)
            add_man_option(out, &option);
        nm_buffer_add_text(out, ".PP\nExamples:\n.RS 2\n.EX\n");
        add_roff(out, (*command)->examples);
        nm_buffer_add_text(out, "\n.EE\n.RE\n");
    }
}

static void add_bash_fact(struct nm_buffer *out, const char *command, const char *key,
                          const char *value)
{
    nm_buffer_printf(out, "        ['%s %s']=", command, key);
    nm_text_shell_word(out, value);
    nm_buffer_add_byte(out, '\n');
}

static void add_bash_command(struct nm_buffer *out, const struct nm_command *command)
{
    struct nm_buffer options = { 0 };
    struct nm_option row;
    for (size_t i = 0; nm_command_option(command, i, &row) != NM_OPT_NONE; i++) {
        char *name = nm_format("--%s", row.name);
        nm_buffer_printf(&options, "%s ", name);
        if (row.value != NULL)
            add_bash_fact(out, command->name, name, row.value);
        if (row.value != NULL && row.letter != 0)
            add_bash_fact(out, command->name, (char[]){ '-', row.letter, '\0' }, row.value);
        free(name);
    }
    add_bash_fact(out, command->name, "options", nm_buffer_text(&options));
    add_bash_fact(out, command->name, "operands", command->operands);
    nm_buffer_free(&options);
}

static void add_bash_commands(struct nm_buffer *out)
{
    struct nm_buffer names = { 0 };
    for (const struct nm_command *const *command = nm_commands; *command != NULL; command++) {
        nm_buffer_printf(&names, "%s ", (*command)->name);
        add_bash_command(out, *command);
    }
    add_bash_fact(out, "all", "commands", nm_buffer_text(&names));
    nm_buffer_clear(&names);
    for (const struct nm_builtin *builtin = nm_builtins; builtin->name != NULL; builtin++)
        nm_buffer_printf(&names, "%s ", builtin->name);
    add_bash_fact(out, "all", "protocols", nm_buffer_text(&names));
    nm_buffer_free(&names);
}

int main(int argc, char **argv)
{
    if (argc != 4) {
        fputs("usage: reference man|bash TEMPLATE OUTPUT\n", stderr);
        return 2;
    }
    struct nm_buffer template = { 0 }, out = { 0 };
    struct nm_error err;
    enum nm_status status = nm_file_read(argv[2], SIZE_MAX, &template, &err);
    struct nm_cursor cursor = nm_cursor_over(nm_buffer_span(&template));
    for (struct nm_span line; nm_cursor_line(&cursor, &line);) {
        if (!nm_span_ends_with(line, NM_SPAN("@COMMANDS@")))
            nm_buffer_printf(&out, "%.*s\n", (int)line.size, (const char *)line.bytes);
        else if (strcmp(argv[1], "man") == 0)
            add_man_commands(&out);
        else
            add_bash_commands(&out);
    }
    if (status == NM_OK)
        status = nm_file_write(argv[3], nm_buffer_span(&out), &err);
    if (status != NM_OK)
        fprintf(stderr, "%s\n", err.text);
    nm_buffer_free(&template);
    nm_buffer_free(&out);
    return status != NM_OK;
}
