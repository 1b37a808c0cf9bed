#include "fault/symbols.h"

#include "base/cursor.h"
#include "base/file.h"
#include "base/rng.h"
#include "fault/statement.h"
#include "shim/runtime_libraries.h"

#include <dlfcn.h>
#include <dwarf.h>
#include <fnmatch.h>
#include <gelf.h>

enum { MOST_SCOPES = 128 }; /* blocks and inlined calls, one inside another */

/* The runtime libraries, where they are linked into the program. */
static const char *const runtime_functions[] = {
    "*__[almt]san*", "*__ubsan*",   "*__sanitizer*",   "*__interceptor_*", "_Z[nd][awl]*",
    "__afl_*",       "__libc_*",    "__pthread_*",     "pthread_*",        "__lll_*",
    "__mem*",        "__str*",      "__stp*",          "__assert*",        "__*_chk",
    "__*_fail",      "__v*printf*", "_IO_*",           "_int_*",           "malloc_printerr",
    "malloc",        "free",        "cfree",           "realloc",          "raise",
    "gsignal",       "abort",       "*printf_common*", "*scanf_common*",   "__cxa_*",
    "__gxx_*",       "_Unwind_*",   "_start",
};

/* The C++ library, whose templates are compiled into the program. */
static const char *const library_functions[] = {
    "_ZS*",         "_ZNS*", "_ZNKS*", "_ZN9__gnu_cxx*", "_ZNK9__gnu_cxx*", "_ZN10__cxxabiv1*",
    "*__gthread_*",
};

/* Those of its templates into which the server's own functions are inlined. */
static const char *const library_callers[] = { "*_Function_handler*", "*_State_impl*" };

static const char *const giving_up_functions[] = {
    "die",   "*_die",   "fatal",         "*_fatal",          "fatal_error",
    "panic", "*_panic", "*assert_fail*", "*assertion_fail*",
};

static const char *const system_headers[] = {
    "/usr/include/*",      "/usr/local/include/*", "/usr/lib*/include/*",
    "/usr/*/../include/*", "*/include/c++/*",
};

static bool matches_any(const char *name, const char *const *patterns, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (fnmatch(patterns[i], name, 0) == 0)
            return true;
    return false;
}

bool nm_module_is_own(const char *path)
{
    const char *name = nm_path_name(path);
    for (size_t i = 0; i < NM_COUNT(nm_runtime_libraries); i++)
        if (strncmp(name, nm_runtime_libraries[i], strlen(nm_runtime_libraries[i])) == 0)
            return false;
    return fnmatch("*nearmiss-*.so", name, 0) != 0;
}

static bool is_library_function(const char *name)
{
    return matches_any(name, library_functions, NM_COUNT(library_functions)) &&
           !matches_any(name, library_callers, NM_COUNT(library_callers));
}

static bool is_system_header(const char *file)
{
    return file != NULL && matches_any(file, system_headers, NM_COUNT(system_headers));
}

/* A sanitizer's stand-in for a libc function has that function's name, and a telling alias. */
static bool is_runtime_function(Dwfl_Module *module, const char *name, GElf_Addr start)
{
    if (matches_any(name, runtime_functions, NM_COUNT(runtime_functions)))
        return true;
    for (int i = 1, count = dwfl_module_getsymtab(module); i < count; i++) {
        GElf_Sym symbol;
        GElf_Addr address;
        const char *alias = dwfl_module_getsym_info(module, i, &symbol, &address, NULL, NULL, NULL);
        if (alias != NULL && address == start && strstr(alias, "__interceptor_") != NULL)
            return true;
    }
    return false;
}

/* Not by libdw's own search, which needs an index that clang does not write. */
static Dwarf_Die *unit_at(Dwfl_Module *module, uint64_t address, Dwarf_Addr *bias)
{
    Dwarf_Die *unit = NULL;
    while ((unit = dwfl_module_nextcu(module, unit, bias)) != NULL)
        if (dwarf_haspc(unit, address - *bias) == 1)
            break;
    return unit;
}

static const char *keep(struct nm_arena *arena, const char *text)
{
    return text != NULL ? nm_arena_text(arena, nm_span_of_text(text)) : NULL;
}

/* Without its parameters. The C++ runtime is there wherever a C++ server is. */
static const char *demangled(struct nm_arena *arena, const char *name)
{
    static char *(*demangle)(const char *name, char *buffer, size_t *size, int *status);
    if (name == NULL || strncmp(name, "_Z", 2) != 0)
        return keep(arena, name);
    void *runtime = demangle == NULL ? dlopen("libstdc++.so.6", RTLD_LAZY) : NULL;
    if (runtime != NULL)
        *(void **)&demangle = dlsym(runtime, "__cxa_demangle");
    int status;
    char *plain = demangle != NULL ? demangle(name, NULL, NULL, &status) : NULL;
    char *parameters = plain != NULL ? strrchr(plain, '(') : NULL;
    if (parameters != NULL && parameters == strchr(plain, '(') && parameters != plain)
        *parameters = '\0';
    const char *kept = keep(arena, plain != NULL ? plain : name);
    free(plain);
    return kept;
}

/* One address, as its functions are read from the innermost that was inlined outwards. */
struct reading {
    Dwarf_Die *unit;
    const char *file; /* as the unit spells it */
    struct nm_source_point point;
    bool is_library;
    struct nm_arena *arena;
    struct nm_frames *out;
};

static void add_frame(struct reading *reading, struct nm_frame frame)
{
    if (is_system_header(frame.file) ||
        (reading->is_library && (frame.file == NULL || strstr(frame.file, "libstdc++") != NULL)))
        frame.own = false;
    frame.function = demangled(reading->arena, frame.function);
    frame.gives_up = frame.function != NULL && matches_any(frame.function, giving_up_functions,
                                                           NM_COUNT(giving_up_functions));
    NM_ARENA_PUSH(reading->arena, *reading->out, frame);
}

static struct nm_source_point point_of(Dwarf_Line *row)
{
    int line = 0, column = 0;
    dwarf_lineno(row, &line);
    dwarf_linecol(row, &column);
    return (struct nm_source_point){ (unsigned)line, (unsigned)column };
}

static uint64_t name_statement(const struct reading *reading, Dwarf_Die *function,
                               const struct nm_frame *frame)
{
    NM_ARRAY(struct nm_source_point) points = { 0 };
    Dwarf_Lines *rows = NULL;
    size_t count = 0;
    dwarf_getsrclines(reading->unit, &rows, &count);
    for (size_t i = 0; i < count; i++) {
        Dwarf_Line *row = dwarf_onesrcline(rows, i);
        const char *file = dwarf_linesrc(row, NULL, NULL);
        Dwarf_Addr address;
        bool is_end = true;
        dwarf_lineendsequence(row, &is_end);
        if (!is_end && point_of(row).line >= frame->function_line && file != NULL &&
            strcmp(file, reading->file) == 0 && dwarf_lineaddr(row, &address) == 0 &&
            dwarf_haspc(function, address) == 1)
            NM_PUSH(points, point_of(row));
    }
    uint64_t name = nm_statement_of_code(frame, reading->point.column, points.items, points.count);
    free(points.items);
    return name;
}

static const char *full_path(const struct reading *reading)
{
    Dwarf_Attribute attribute;
    const char *folder = dwarf_formstring(dwarf_attr(reading->unit, DW_AT_comp_dir, &attribute));
    return reading->file[0] != '/' && folder != NULL && folder[0] == '/'
               ? nm_arena_format(reading->arena, "%s/%s", folder, reading->file)
               : keep(reading->arena, reading->file);
}

static void add_function(struct reading *reading, Dwarf_Die *function, struct nm_frame frame)
{
    const char *name = dwarf_diename(function);
    int line = 0;
    dwarf_decl_line(function, &line);
    frame.function = name != NULL ? name : frame.function;
    frame.function_line = (unsigned)line;
    frame.is_inlined = dwarf_tag(function) == DW_TAG_inlined_subroutine;
    if (reading->file != NULL) {
        frame.file = full_path(reading);
        frame.line = reading->point.line;
    }
    if (frame.file != NULL && line > 0 && frame.line >= frame.function_line &&
        !is_system_header(frame.file))
        frame.statement = name_statement(reading, function, &frame);
    add_frame(reading, frame);
}

static unsigned number_of(Dwarf_Die *entry, unsigned name)
{
    Dwarf_Attribute attribute;
    Dwarf_Word number = 0;
    dwarf_formudata(dwarf_attr(entry, name, &attribute), &number);
    return (unsigned)number;
}

/* Moves to where the inlined function was called. */
static void step_out(struct reading *reading, Dwarf_Die *inlined)
{
    Dwarf_Files *files;
    reading->file = dwarf_getsrcfiles(reading->unit, &files, NULL) == 0
                        ? dwarf_filesrc(files, number_of(inlined, DW_AT_call_file), NULL, NULL)
                        : NULL;
    reading->point = (struct nm_source_point){ number_of(inlined, DW_AT_call_line),
                                               number_of(inlined, DW_AT_call_column) };
}

/* Finds the entries that hold the address, the outermost first. libdw's own search leaves out the
 * callers of an inlined function, and misses a lambda, whose entry is inside another function's. */
/* NOLINTNEXTLINE(misc-no-recursion): to MOST_SCOPES */
static size_t find_scopes(Dwarf_Die *parent, uint64_t address, Dwarf_Die *scopes, size_t room)
{
    Dwarf_Die child;
    for (int end = room == 0 || dwarf_child(parent, &child); end == 0;
         end = dwarf_siblingof(&child, &child)) {
        bool holds = dwarf_haspc(&child, address) == 1;
        size_t inner = find_scopes(&child, address, scopes + 1, room - 1);
        if (holds || inner > 0) {
            scopes[0] = child;
            return 1 + inner;
        }
    }
    return 0;
}

/* False where there is no debug information. */
static bool add_source_frames(struct reading *reading, Dwfl_Module *module, uint64_t address,
                              struct nm_frame frame)
{
    Dwarf_Addr bias;
    Dwarf_Die scopes[MOST_SCOPES];
    reading->unit = unit_at(module, address, &bias);
    if (reading->unit == NULL)
        return false;
    Dwarf_Line *row = dwarf_getsrc_die(reading->unit, address - bias);
    reading->file = dwarf_linesrc(row, NULL, NULL);
    reading->point = point_of(row);
    for (size_t i = find_scopes(reading->unit, address - bias, scopes, MOST_SCOPES); i-- > 0;) {
        int tag = dwarf_tag(&scopes[i]);
        if (tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine)
            add_function(reading, &scopes[i], frame);
        if (tag == DW_TAG_subprogram)
            return true;
        if (tag == DW_TAG_inlined_subroutine)
            step_out(reading, &scopes[i]);
    }
    /* Assembly has lines, and no functions. */
    if (reading->file != NULL) {
        frame.file = full_path(reading);
        frame.line = reading->point.line;
    }
    add_frame(reading, frame);
    return true;
}

void nm_symbols_add_frames(Dwfl_Module *module, uint64_t address, bool with_source,
                           struct nm_arena *arena, struct nm_frames *out)
{
    const char *path = dwfl_module_info(module, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
    Dwarf_Addr bias = 0;
    dwfl_module_getelf(module, &bias);
    struct nm_frame frame = { keep(arena, path), address - bias, .own = nm_module_is_own(path),
                              .function_offset = nm_symbols_function_start(module, address) };
    uint64_t place = frame.offset;

    GElf_Off within;
    GElf_Sym symbol;
    const char *name = dwfl_module_addrinfo(module, address, &within, &symbol, NULL, NULL, NULL);
    /* In a stripped file, the nearest symbol is often another function's. */
    if (name != NULL && within < symbol.st_size) {
        frame.function = name;
        frame.own = frame.own && !is_runtime_function(module, name, address - within);
        /* With the size, so that a place does not pass to code that has moved into it. */
        place = nm_mix(within, symbol.st_size);
    }
    frame.statement = with_source ? place : 0;
    struct reading reading = { .arena = arena, .out = out };
    reading.is_library = frame.function != NULL && is_library_function(frame.function);
    if (!with_source || !frame.own || !add_source_frames(&reading, module, address, frame))
        add_frame(&reading, frame);
}

/* .eh_frame_hdr, which stripping keeps, lists the functions' starts in order. */
static uint64_t search_unwind_index(struct nm_span index, uint64_t index_address, uint64_t offset)
{
    static const struct nm_span usual_encodings = NM_SPAN_INIT("\x01\x1b\x03\x3b");
    enum { HEADER_SIZE = 12, ENTRY_SIZE = 8 };
    uint64_t best = 0;
    if (!nm_span_starts_with(index, usual_encodings) || index.size < HEADER_SIZE)
        return 0;
    for (size_t low = 0, high = (index.size - HEADER_SIZE) / ENTRY_SIZE; low < high;) {
        size_t middle = low + (high - low) / 2;
        struct nm_cursor cursor = { index, HEADER_SIZE + middle * ENTRY_SIZE };
        uint64_t relative;
        if (!nm_cursor_little_endian(&cursor, 4, &relative))
            break;
        uint64_t start = index_address + (uint64_t)(int64_t)(int32_t)relative;
        if (start > offset) {
            high = middle;
        } else {
            best = start;
            low = middle + 1;
        }
    }
    return best;
}

uint64_t nm_symbols_function_start(Dwfl_Module *module, uint64_t address)
{
    Dwarf_Addr bias = 0;
    Elf *elf = dwfl_module_getelf(module, &bias);
    size_t size = 0;
    const char *image = elf != NULL ? elf_rawfile(elf, &size) : NULL;
    GElf_Phdr segment;
    for (int i = 0; image != NULL && gelf_getphdr(elf, i, &segment) != NULL; i++)
        if (segment.p_type == PT_GNU_EH_FRAME)
            return search_unwind_index(
                nm_span_slice(nm_span_of(image, size), segment.p_offset, segment.p_filesz),
                segment.p_vaddr, address - bias);
    GElf_Off within;
    GElf_Sym symbol;
    return dwfl_module_addrinfo(module, address, &within, &symbol, NULL, NULL, NULL) != NULL
               ? address - bias - within
               : 0;
}
