#include "fault/symbols.h"
#include "base/file.h"

#include "base/cursor.h"

#include <dlfcn.h>
#include <dwarf.h>
#include <fnmatch.h>
#include <gelf.h>

static const char *const runtime_modules[] = {
    "libc.so*",     "libc-2*",      "libm.so*",    "libpthread[.-]*", "ld-linux*",
    "ld-musl*",     "libgcc_s*",    "libstdc++*",  "libc++*",         "lib[almt]san.so*",
    "libubsan.so*", "libclang_rt*", "vgpreload_*", "memcheck-*",      "*nearmiss-*.so",
};

/* The same runtimes, where they are linked into the program. */
static const char *const runtime_functions[] = {
    "*__[almt]san*", "*__ubsan*",   "*__sanitizer*",   "*__interceptor_*", "_Z[nd][awl]*",
    "__afl_*",       "__libc_*",    "__pthread_*",     "pthread_*",        "__lll_*",
    "__mem*",        "__str*",      "__stp*",          "__assert*",        "__*_chk",
    "__*_fail",      "__v*printf*", "_IO_*",           "_int_*",           "malloc_printerr",
    "malloc",        "free",        "cfree",           "realloc",          "raise",
    "gsignal",       "abort",       "*printf_common*", "*scanf_common*",   "__cxa_*",
    "__gxx_*",       "_Unwind_*",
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
    return !matches_any(nm_path_name(path), runtime_modules, NM_COUNT(runtime_modules));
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

/* Moves the frame's place to where the inlined function was called. */
static void step_out(Dwarf_Die *unit, Dwarf_Die *inlined, struct nm_frame *frame)
{
    Dwarf_Attribute attribute;
    Dwarf_Word file, line;
    Dwarf_Files *files;
    if (dwarf_formudata(dwarf_attr(inlined, DW_AT_call_file, &attribute), &file) == 0 &&
        dwarf_formudata(dwarf_attr(inlined, DW_AT_call_line, &attribute), &line) == 0 &&
        dwarf_getsrcfiles(unit, &files, NULL) == 0) {
        frame->file = dwarf_filesrc(files, file, NULL, NULL);
        frame->line = (unsigned)line;
    }
}

/* Names the innermost inlined function, but not one from a system header, such as strcpy's. */
static void add_source(Dwfl_Module *module, uint64_t address, struct nm_frame *frame)
{
    Dwarf_Addr bias;
    Dwarf_Die *unit = unit_at(module, address, &bias), *innermost = NULL, *scopes = NULL;
    if (unit == NULL)
        return;
    Dwarf_Line *line = dwarf_getsrc_die(unit, address - bias);
    int number = 0;
    if (line != NULL && dwarf_lineno(line, &number) == 0) {
        frame->file = dwarf_linesrc(line, NULL, NULL);
        frame->line = (unsigned)number;
    }
    int count = dwarf_getscopes(unit, address - bias, &innermost) > 0
                    ? dwarf_getscopes_die(innermost, &scopes)
                    : 0;
    for (int i = 0; i < count; i++) {
        int tag = dwarf_tag(&scopes[i]);
        if (tag == DW_TAG_inlined_subroutine && is_system_header(frame->file)) {
            step_out(unit, &scopes[i], frame);
        } else if (tag == DW_TAG_inlined_subroutine || tag == DW_TAG_subprogram) {
            const char *name = dwarf_diename(&scopes[i]);
            frame->function = name != NULL ? name : frame->function;
            break;
        }
    }
    free(innermost);
    free(scopes);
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

struct nm_frame nm_symbols_frame(Dwfl_Module *module, uint64_t address, bool with_source,
                                 struct nm_arena *arena)
{
    const char *path = dwfl_module_info(module, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
    Dwarf_Addr bias = 0;
    dwfl_module_getelf(module, &bias);
    struct nm_frame frame = { keep(arena, path), address - bias, .own = nm_module_is_own(path) };

    GElf_Off within;
    GElf_Sym symbol;
    const char *name = dwfl_module_addrinfo(module, address, &within, &symbol, NULL, NULL, NULL);
    /* In a stripped file, the nearest symbol is often another function's. */
    if (name != NULL && within < symbol.st_size) {
        frame.function = name;
        frame.own = frame.own && !is_runtime_function(module, name, address - within);
    }
    bool is_library = frame.function != NULL && is_library_function(frame.function);
    if (with_source && frame.own)
        add_source(module, address, &frame);
    if (is_system_header(frame.file) ||
        (is_library && (frame.file == NULL || strstr(frame.file, "libstdc++") != NULL)))
        frame.own = false;
    frame.function = demangled(arena, frame.function);
    frame.gives_up = frame.function != NULL && matches_any(frame.function, giving_up_functions,
                                                           NM_COUNT(giving_up_functions));
    frame.file = keep(arena, frame.file);
    return frame;
}

/* .eh_frame_hdr, which stripping keeps, lists the functions' starts in order. */
static uint64_t search_unwind_index(struct nm_span index, uint64_t index_address, uint64_t offset)
{
    static const struct nm_span usual_encodings = NM_SPAN_INIT("\x01\x1b\x03\x3b");
    struct nm_cursor cursor = nm_cursor_over(index);
    uint64_t relative, best = 0;
    if (!nm_span_starts_with(index, usual_encodings) || !nm_cursor_skip(&cursor, 12))
        return 0;
    while (nm_cursor_little_endian(&cursor, 4, &relative) && nm_cursor_skip(&cursor, 4)) {
        uint64_t start = index_address + (uint64_t)(int64_t)(int32_t)relative;
        if (start > offset)
            break;
        best = start;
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
