#include "executor/live/foreign.h"

#include "base/fd.h"
#include "cover/map/modules.h"
#include "executor/live/x86_traced.h"
#include "shim/elf_notes.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

enum { HEAD_SIZE = 8192 }; /* holds the program headers and the notes */

struct program {
    dev_t device;
    ino_t inode;
    uint32_t text;
    uint64_t bias; /* the same in every process, since addresses are not randomised */
};

struct nm_foreign {
    struct nm_probe probe;
    struct nm_shared *shared;
    struct nm_coverage *coverage;
    NM_ARRAY(struct program) programs;
    NM_ARRAY(struct nm_mapping_task) mapping;
    struct nm_buffer text;
};

static bool is_foreign(int fd)
{
    _Alignas(Elf64_Ehdr) uint8_t head[HEAD_SIZE] = { 0 };
    const Elf64_Ehdr *file = (const Elf64_Ehdr *)head;
    if (pread(fd, head, sizeof head, 0) <= 0 || file->e_ident[EI_CLASS] != ELFCLASS64 ||
        file->e_phoff != sizeof *file || file->e_phnum * sizeof(Elf64_Phdr) > sizeof head / 2)
        return false;
    bool has_loader = false, is_go = false;
    const Elf64_Phdr *segments = (const Elf64_Phdr *)(file + 1);
    for (const Elf64_Phdr *segment = segments; segment < segments + file->e_phnum; segment++) {
        struct nm_span notes =
            nm_span_slice(nm_span_of(head, sizeof head), segment->p_offset, segment->p_filesz);
        has_loader |= segment->p_type == PT_INTERP;
        is_go |= segment->p_type == PT_NOTE && nm_notes_are_of_go(notes.bytes, notes.size);
    }
    return is_go || !has_loader;
}

static bool is_left_out(const struct nm_shared *shared, const char *path)
{
    for (size_t i = 0; i < NM_MAX_NAMED_FILES && shared->named_files[i].name[0] != '\0'; i++)
        if (shared->named_files[i].is_left_out &&
            strncmp(nm_path_name(path), shared->named_files[i].name,
                    sizeof shared->named_files[i].name) == 0)
            return true;
    return false;
}

static const struct nm_segment *code_of(const struct nm_binary *binary)
{
    const struct nm_segment *code = NULL;
    for (size_t i = 0; i < binary->segments.count; i++) {
        const struct nm_segment *segment = &binary->segments.items[i];
        if (segment->executable && !segment->writable && (!code || segment->size > code->size))
            code = segment;
    }
    return code;
}

/* NM_MAX_TEXTS when there is no room. */
static uint32_t find_or_add_text(struct nm_shared *shared, const struct nm_binary *binary,
                                 const struct nm_segment *code)
{
    uint32_t count = NM_MIN(shared->text_count, (uint32_t)NM_MAX_TEXTS);
    for (uint32_t i = 0; i < count; i++)
        if (shared->texts[i].stamp == binary->identity)
            return i;
    uint64_t at = count > 0 ? nm_text_end(&shared->texts[count - 1]) : 0;
    uint64_t lead = code->address % NM_PAGE_SIZE;
    uint64_t size = (lead + code->size + NM_PAGE_SIZE - 1) / NM_PAGE_SIZE * NM_PAGE_SIZE;
    if (count == NM_MAX_TEXTS || at + 2 * size > NM_TEXT_POOL_SIZE || code->offset < lead ||
        atomic_exchange(&shared->text_lock, 1))
        return NM_MAX_TEXTS;
    struct nm_shared_text *text = &shared->texts[count];
    *text = (struct nm_shared_text){ .stamp = binary->identity,
                                     .address = code->address - lead,
                                     .size = (uint32_t)size,
                                     .at = (uint32_t)at,
                                     .is_program = true };
    snprintf(text->path, sizeof text->path, "%s", binary->path);
    struct nm_span bytes = nm_span_slice(binary->image, code->offset - lead, size);
    memcpy(shared->text_pool + at, bytes.bytes, bytes.size);
    shared->text_count = count + 1;
    shared->text_lock = 0;
    return count;
}

/* 0 where the kernel has not given the process one of this type. */
static uint64_t auxiliary_value(struct nm_span vector, uint64_t type)
{
    Elf64_auxv_t entry;
    for (size_t at = 0; at + sizeof entry <= vector.size; at += sizeof entry) {
        memcpy(&entry, vector.bytes + at, sizeof entry);
        if (entry.a_type == type)
            return entry.a_un.a_val;
    }
    return 0;
}

static struct program *program_of(struct nm_foreign *foreign, pid_t tid, struct stat *file)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/exe", tid);
    for (size_t i = stat(path, file) == 0 ? foreign->programs.count : 0; i-- > 0;)
        if (foreign->programs.items[i].device == file->st_dev &&
            foreign->programs.items[i].inode == file->st_ino)
            return &foreign->programs.items[i];
    return NULL;
}

static void on_exec(void *context, pid_t pid)
{
    struct nm_foreign *foreign = context;
    char link[32], path[NM_MAX_TEXT_PATH] = "";
    snprintf(link, sizeof link, "/proc/%d/exe", pid);
    NM_SCOPED_FD fd = open(link, O_RDONLY | O_CLOEXEC);
    const struct nm_binary *binary;
    struct nm_error ignored;
    if (fd < 0 || !is_foreign(fd) || readlink(link, path, sizeof path - 1) < 0 ||
        is_left_out(foreign->shared, path) ||
        nm_coverage_binary_at(foreign->coverage, fd, path, &binary, &ignored) != NM_OK ||
        binary->has_afl || binary->is_checker || code_of(binary) == NULL ||
        !nm_proc_read(&foreign->text, "%d/auxv", pid))
        return;
    struct nm_span vector = nm_buffer_span(&foreign->text);
    struct stat file = { 0 };
    struct program *known = program_of(foreign, pid, &file);
    struct program program = { file.st_dev, file.st_ino,
                               find_or_add_text(foreign->shared, binary, code_of(binary)),
                               auxiliary_value(vector, AT_ENTRY) - binary->entry };
    if (program.text == NM_MAX_TEXTS)
        return;
    if (known != NULL)
        *known = program;
    else
        NM_PUSH(foreign->programs, program);

    /* The server may have closed our file, or put one of its own under that number. */
    snprintf(link, sizeof link, "/proc/%d/fd/%d", pid, NM_SHARED_FD);
    const struct nm_shared_text *text = &foreign->shared->texts[program.text];
    struct nm_mapping_task task;
    if (stat(link, &file) == 0 && (size_t)file.st_size == NM_SHARED_FILE_SIZE &&
        nm_traced_begin_mapping(pid, auxiliary_value(vector, AT_SYSINFO_EHDR),
                                program.bias + text->address, text->size,
                                NM_TEXT_POOL_OFFSET + text->at, &task))
        NM_PUSH(foreign->mapping, task);
}

static bool finish_mapping(struct nm_foreign *foreign, pid_t tid)
{
    for (size_t i = 0; i < foreign->mapping.count; i++) {
        if (foreign->mapping.items[i].saved.tid == tid) {
            nm_traced_end_mapping(&foreign->mapping.items[i]);
            foreign->mapping.items[i] = foreign->mapping.items[--foreign->mapping.count];
            return true;
        }
    }
    return false;
}

static bool on_trap(void *context, pid_t tid)
{
    struct nm_foreign *foreign = context;
    struct nm_shared *shared = foreign->shared;
    struct nm_stopped task;
    struct stat file;
    if (finish_mapping(foreign, tid))
        return true;
    const struct program *program =
        foreign->programs.count > 0 ? program_of(foreign, tid, &file) : NULL;
    if (program == NULL || !nm_stopped_load(tid, &task) ||
        nm_stopped_trap_kind(&task) != NM_TRAP_BREAKPOINT)
        return false;
    struct nm_shared_text text = shared->texts[program->text];
    uint64_t offset = nm_stopped_breakpoint(&task) - program->bias - text.address;
    if (offset >= text.size || nm_text_end(&text) > NM_TEXT_POOL_SIZE)
        return false;
    uint8_t *live = shared->text_pool + text.at + offset, original = live[nm_text_span(&text)];
    if (original == NM_BREAKPOINT)
        return false;
    if (!nm_traced_take_probe(shared, program->text, (uint32_t)offset, program->bias, &task)) {
        uint32_t index = shared->hit_count++;
        if (index < NM_MAX_HITS)
            shared->hits[index] = (struct nm_hit){ program->text, (uint32_t)offset };
        *live = original;
        nm_stopped_set_pc(&task, nm_stopped_breakpoint(&task));
    }
    nm_stopped_store(&task);
    return true;
}

struct nm_foreign *nm_foreign_new(struct nm_shared *shared, struct nm_coverage *coverage)
{
    struct nm_foreign *foreign = nm_alloc(1, sizeof *foreign);
    *foreign = (struct nm_foreign){ { foreign, on_exec, on_trap }, shared, coverage };
    return foreign;
}

void nm_foreign_free(struct nm_foreign *foreign)
{
    if (foreign == NULL)
        return;
    free(foreign->programs.items);
    free(foreign->mapping.items);
    nm_buffer_free(&foreign->text);
    free(foreign);
}

const struct nm_probe *nm_foreign_probe(struct nm_foreign *foreign)
{
    return &foreign->probe;
}

void nm_foreign_note_server(struct nm_foreign *foreign, pid_t pid)
{
    struct stat file;
    const struct program *program = program_of(foreign, pid, &file);
    if (program != NULL)
        foreign->shared->texts[program->text].serves = true;
}
