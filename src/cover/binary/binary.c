#include "cover/binary/binary.h"

#include "base/cursor.h"
#include "shim/elf_notes.h"

#include <errno.h>
#include <fcntl.h>
#include <gelf.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_SEGMENTS = 64, PAGE_SIZE = 4096 };

static struct nm_span segment_bytes(const struct nm_binary *binary,
                                    const struct nm_segment *segment)
{
    return nm_span_slice(binary->image, segment->offset, segment->size);
}

static void find_build_id(struct nm_binary *binary, const GElf_Phdr *header)
{
    struct nm_cursor notes =
        nm_cursor_over(nm_span_slice(binary->image, header->p_offset, header->p_filesz));
    uint64_t name_size, size, type;
    struct nm_span name, content;
    while (nm_cursor_little_endian(&notes, 4, &name_size) &&
           nm_cursor_little_endian(&notes, 4, &size) && nm_cursor_little_endian(&notes, 4, &type) &&
           nm_cursor_take(&notes, (name_size + 3) / 4 * 4, &name) &&
           nm_cursor_take(&notes, (size + 3) / 4 * 4, &content)) {
        if (type == NT_GNU_BUILD_ID && nm_span_equal(name, NM_SPAN("GNU\0")))
            binary->build_id = nm_span_slice(content, 0, size);
    }
}

static bool add_segment(struct nm_binary *binary, const GElf_Phdr *header)
{
    size_t file_size = binary->image.size;
    if (header->p_filesz > file_size - NM_MIN(header->p_offset, file_size) ||
        header->p_filesz > header->p_memsz || header->p_memsz > INT64_MAX ||
        header->p_vaddr > INT64_MAX || binary->segments.count == MAX_SEGMENTS)
        return false;
    binary->low = NM_MIN(binary->low, header->p_vaddr);
    binary->high = NM_MAX(binary->high, header->p_vaddr + header->p_memsz);
    NM_ARENA_PUSH(&binary->arena, binary->segments,
                  (struct nm_segment){ .address = header->p_vaddr,
                                       .offset = header->p_offset,
                                       .size = header->p_filesz,
                                       .executable = (header->p_flags & PF_X) != 0,
                                       .writable = (header->p_flags & PF_W) != 0 });
    return true;
}

static bool read_program_headers(struct nm_binary *binary, const GElf_Ehdr *file)
{
    bool has_loader = false;
    binary->low = UINT64_MAX;
    for (size_t i = 0; i < file->e_phnum; i++) {
        GElf_Phdr header;
        struct nm_span bytes = nm_span_slice(binary->image, file->e_phoff, SIZE_MAX);
        bytes = nm_span_slice(bytes, i * sizeof header, sizeof header);
        if (bytes.size < sizeof header)
            return false;
        memcpy(&header, bytes.bytes, sizeof header);
        if (header.p_type == PT_LOAD && !add_segment(binary, &header))
            return false;
        bytes = nm_span_slice(binary->image, header.p_offset, header.p_filesz);
        binary->is_go |= header.p_type == PT_NOTE && nm_notes_are_of_go(bytes.bytes, bytes.size);
        if (header.p_type == PT_NOTE && binary->build_id.size == 0)
            find_build_id(binary, &header);
        if (header.p_type == PT_GNU_EH_FRAME)
            binary->unwind_index = header.p_vaddr;
        has_loader |= header.p_type == PT_INTERP;
    }
    binary->is_static = !has_loader && file->e_entry != 0;
    return binary->segments.count > 0;
}

/* A run-time library is known by a name that it looks up, which stripping leaves in place. */
static void read_traits(struct nm_binary *binary)
{
    binary->identity = nm_span_hash(binary->build_id, 0);
    for (size_t i = 0; i < binary->segments.count; i++) {
        struct nm_span bytes = segment_bytes(binary, &binary->segments.items[i]);
        binary->has_asan |= nm_span_find(bytes, NM_SPAN("__asan_init\0")) != NM_NOT_FOUND;
        binary->has_afl |= nm_span_find(bytes, NM_SPAN("__AFL_SHM_ID\0")) != NM_NOT_FOUND;
        binary->has_gcov |= nm_span_find(bytes, NM_SPAN("GCOV_PREFIX\0")) != NM_NOT_FOUND;
        binary->is_checker |=
            binary->is_static && nm_span_find(bytes, NM_SPAN("VALGRIND_LAUNCHER")) != NM_NOT_FOUND;
        if (binary->build_id.size == 0)
            binary->identity = nm_span_hash(bytes, binary->identity);
    }
}

static enum nm_status read_image(struct nm_binary *binary, struct nm_error *err)
{
    GElf_Ehdr file;
    if (binary->image.size < sizeof file || !nm_span_starts_with(binary->image, NM_SPAN(ELFMAG)))
        return nm_fail(err, NM_BAD_INPUT, "%s: not an ELF file", binary->path);
    memcpy(&file, binary->image.bytes, sizeof file);
    if (file.e_ident[EI_CLASS] != ELFCLASS64 || file.e_ident[EI_DATA] != ELFDATA2LSB ||
        file.e_machine != EM_X86_64)
        return nm_fail(err, NM_BAD_INPUT, "%s: not built for x86-64", binary->path);
    if (file.e_type != ET_EXEC && file.e_type != ET_DYN)
        return nm_fail(err, NM_BAD_INPUT, "%s: neither a program nor a shared library",
                       binary->path);
    if (!read_program_headers(binary, &file))
        return nm_fail(err, NM_BAD_INPUT, "%s: its program headers are damaged or cut short",
                       binary->path);
    binary->entry = file.e_entry;
    binary->is_relocatable = file.e_type == ET_DYN;
    read_traits(binary);

    /* The loader needs no sections, so a file whose sections libelf refuses is still usable. */
    elf_version(EV_CURRENT);
    binary->elf = elf_memory((char *)binary->image.bytes, binary->image.size);
    return NM_OK;
}

static enum nm_status finish(struct nm_binary *binary, const char *path, struct nm_binary **out,
                             struct nm_error *err)
{
    binary->path = nm_arena_text(&binary->arena, nm_span_of_text(path));
    enum nm_status status = read_image(binary, err);
    if (status == NM_OK)
        *out = binary;
    else
        nm_binary_free(binary);
    return status;
}

static enum nm_status map_file(int fd, const char *path, struct nm_span *out, struct nm_error *err)
{
    struct stat status;
    if (fstat(fd, &status) != 0)
        return nm_fail_errno(err, errno, "%s", path);
    if (!S_ISREG(status.st_mode) || status.st_size == 0)
        return nm_fail(err, NM_BAD_INPUT, "%s: not an ELF file", path);
    if (status.st_size > NM_MAX_BINARY_SIZE)
        return nm_fail(err, NM_BAD_INPUT, "%s: larger than %d MiB", path, NM_MAX_BINARY_SIZE >> 20);
    /* Writable, since libelf takes an image in memory as its own; nothing reaches the file. */
    void *bytes = mmap(NULL, (size_t)status.st_size, PROT_READ | PROT_WRITE, MAP_PRIVATE, fd, 0);
    if (bytes == MAP_FAILED)
        return nm_fail_errno(err, errno, "mapping %s", path);
    *out = nm_span_of(bytes, (size_t)status.st_size);
    return NM_OK;
}

enum nm_status nm_binary_open(const char *path, struct nm_binary **out, struct nm_error *err)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return nm_fail(err, NM_BAD_INPUT, "%s: %s", path, strerror(errno));
    struct nm_span image = { 0 };
    enum nm_status status = map_file(fd, path, &image, err);
    close(fd);
    NM_TRY(status);
    struct nm_binary *binary = nm_alloc(1, sizeof *binary);
    binary->image = image;
    binary->mapped = true;
    return finish(binary, path, out, err);
}

enum nm_status nm_binary_parse(const char *name, struct nm_span bytes, struct nm_binary **out,
                               struct nm_error *err)
{
    struct nm_binary *binary = nm_alloc(1, sizeof *binary);
    binary->image = nm_arena_copy(&binary->arena, bytes);
    return finish(binary, name, out, err);
}

void nm_binary_free(struct nm_binary *binary)
{
    if (binary == NULL)
        return;
    elf_end(binary->elf);
    if (binary->mapped)
        munmap((void *)binary->image.bytes, binary->image.size);
    nm_arena_free(&binary->arena);
    free(binary);
}

const struct nm_segment *nm_binary_segment(const struct nm_binary *binary, uint64_t address)
{
    for (size_t i = 0; i < binary->segments.count; i++) {
        const struct nm_segment *segment = &binary->segments.items[i];
        if (address - segment->address < segment->size)
            return segment;
    }
    return NULL;
}

struct nm_span nm_binary_bytes(const struct nm_binary *binary, uint64_t address)
{
    const struct nm_segment *segment = nm_binary_segment(binary, address);
    if (segment == NULL)
        return (struct nm_span){ 0 };
    return nm_span_slice(segment_bytes(binary, segment), address - segment->address, SIZE_MAX);
}

struct nm_span nm_binary_section(const struct nm_binary *binary, const char *name,
                                 uint64_t *address)
{
    size_t names;
    if (elf_getshdrstrndx(binary->elf, &names) != 0)
        return (struct nm_span){ 0 };
    for (Elf_Scn *section = NULL; (section = elf_nextscn(binary->elf, section)) != NULL;) {
        GElf_Shdr header;
        if (gelf_getshdr(section, &header) == NULL || (header.sh_flags & SHF_ALLOC) == 0)
            continue;
        const char *found = elf_strptr(binary->elf, names, header.sh_name);
        if (found != NULL && strcmp(found, name) == 0) {
            *address = header.sh_addr;
            return nm_span_slice(nm_binary_bytes(binary, header.sh_addr), 0, header.sh_size);
        }
    }
    return (struct nm_span){ 0 };
}

void nm_binary_each_pointer(const struct nm_binary *binary,
                            void (*visit)(void *context, uint64_t address), void *context)
{
    uint64_t word;
    for (size_t i = 0; i < binary->segments.count; i++) {
        uint64_t aligned = (binary->segments.items[i].address + 7) / 8 * 8;
        struct nm_span bytes = nm_binary_bytes(binary, aligned);
        for (size_t at = 0; at + sizeof word <= bytes.size; at += sizeof word) {
            memcpy(&word, bytes.bytes + at, sizeof word);
            if (word > binary->low && word < binary->high)
                visit(context, word);
        }
    }
}

bool nm_binary_bias(const struct nm_binary *binary, uint64_t start, uint64_t offset, uint64_t *bias)
{
    for (size_t i = 0; i < binary->segments.count; i++) {
        const struct nm_segment *segment = &binary->segments.items[i];
        if (segment->executable && offset >= segment->offset / PAGE_SIZE * PAGE_SIZE &&
            offset < segment->offset + segment->size) {
            *bias = start - (segment->address - segment->offset + offset);
            return true;
        }
    }
    return false;
}
