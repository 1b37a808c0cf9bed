#include "cover/binary/go_table.h"

#include "base/cursor.h"

#define MAGIC_OF_1_18 0xfffffff0
#define MAGIC_OF_1_20 0xfffffff1

/* The header's words, after its first eight bytes. From NAMES on they are offsets in the table. */
enum { FUNCTION_COUNT, FILE_COUNT, TEXT, NAMES, UNITS, FILES, VALUES, FUNCTIONS, HEADER_WORDS };

/* The words of a function's record that are read here, of four bytes each. */
enum { ENTRY, NAME, FILE_VALUES = 5, LINE_VALUES, UNIT = 8 };

enum { LONGEST_NAME = 4096 };

/* What parses no protocol. The runtime also runs where a breakpoint would be fatal. */
static const char *const general_packages[] = {
    "runtime",
    "internal",
    "syscall",
    "sync",
    "reflect",
    "os",
    "time",
    "fmt",
    "math",
    "sort",
    "unicode",
    "hash",
    "compress",
    "log",
    "context",
    "container",
    "type",
    "go",
    "embed",
    "errors",
    "crypto/internal",
    "crypto/sha256",
    "crypto/sha512",
    "crypto/sha1",
    "crypto/md5",
    "crypto/aes",
    "crypto/elliptic",
    "vendor/golang.org/x/crypto",
};

struct table {
    struct nm_span bytes;
    uint64_t header[HEADER_WORDS];
};

/* 0 past the end. */
static uint64_t number_at(struct nm_span bytes, uint64_t offset, size_t size)
{
    struct nm_cursor cursor = nm_cursor_over(nm_span_slice(bytes, offset, size));
    uint64_t value;
    return nm_cursor_little_endian(&cursor, size, &value) ? value : 0;
}

static struct nm_span part_of(const struct table *table, int part, uint64_t offset)
{
    return nm_span_slice(nm_span_slice(table->bytes, table->header[part], SIZE_MAX), offset,
                         SIZE_MAX);
}

static struct table open_table(const struct nm_binary *binary)
{
    uint64_t address;
    struct table table = { nm_binary_section(binary, ".gopclntab", &address) };
    if (table.bytes.size == 0)
        table.bytes = nm_binary_section(binary, ".data.rel.ro.gopclntab", &address);
    uint64_t magic = number_at(table.bytes, 0, 4);
    if (magic != MAGIC_OF_1_18 && magic != MAGIC_OF_1_20)
        return (struct table){ 0 };
    for (size_t i = 0; i < HEADER_WORDS; i++)
        table.header[i] = number_at(table.bytes, 8 * (i + 1), 8);
    /* The loader fills it in, in a program that can lie anywhere. */
    if (table.header[TEXT] == 0)
        nm_binary_section(binary, ".text", &table.header[TEXT]);
    table.header[FUNCTION_COUNT] =
        NM_MIN(table.header[FUNCTION_COUNT], part_of(&table, FUNCTIONS, 0).size / 8);
    return table;
}

static const char *text_at(const struct table *table, int part, uint64_t offset)
{
    struct nm_span rest = nm_span_slice(part_of(table, part, offset), 0, LONGEST_NAME);
    return rest.size > 0 && memchr(rest.bytes, 0, rest.size) ? (const char *)rest.bytes : NULL;
}

/* The one past the last gives the end of the code. */
static uint64_t entry_of(const struct table *table, uint64_t index)
{
    return table->header[TEXT] + number_at(part_of(table, FUNCTIONS, 0), 8 * index, 4);
}

static uint64_t word_of(const struct table *table, uint64_t index, int word)
{
    struct nm_span functions = part_of(table, FUNCTIONS, 0);
    return number_at(functions, number_at(functions, 8 * index + 4, 4) + 4 * (uint64_t)word, 4);
}

struct nm_symbols nm_go_functions(const struct nm_binary *binary)
{
    struct table table = open_table(binary);
    struct nm_symbols symbols = { 0 };
    for (uint64_t i = 0; i < table.header[FUNCTION_COUNT]; i++) {
        const char *name = text_at(&table, NAMES, word_of(&table, i, NAME));
        uint64_t entry = entry_of(&table, i), end = entry_of(&table, i + 1);
        if (name != NULL && end > entry)
            NM_PUSH(symbols, (struct nm_elf_symbol){ name, entry, end - entry });
    }
    return symbols;
}

bool nm_go_is_general(const char *name)
{
    for (size_t i = 0; i < NM_COUNT(general_packages); i++) {
        size_t size = strlen(general_packages[i]);
        if (strncmp(name, general_packages[i], size) != 0)
            continue;
        /* "go.uber.org/zap.New" is no function of a package "go". */
        if (name[size] == '/' || name[size] == ':' ||
            (name[size] == '.' &&
             (name[size + 1] == '.' || strcspn(name, "/[") >= strcspn(name, "["))))
            return true;
    }
    return strchr(name, '.') == NULL; /* the runtime's assembly */
}

static bool take_varint(struct nm_cursor *cursor, uint64_t *out)
{
    *out = 0;
    uint64_t byte = 0x80;
    for (unsigned shift = 0; (byte & 0x80) && shift < 35; shift += 7) {
        if (!nm_cursor_little_endian(cursor, 1, &byte))
            return false;
        *out |= (byte & 0x7f) << shift;
    }
    return true;
}

/* A row of changes to a value, each with the bytes of code that it holds for. -1 past the last. */
static int64_t value_at(const struct table *table, uint64_t row, uint64_t distance)
{
    struct nm_cursor cursor = nm_cursor_over(part_of(table, VALUES, row));
    int64_t value = -1;
    uint64_t change, size;
    for (uint64_t at = 0; row != 0 && take_varint(&cursor, &change) && (change != 0 || at == 0) &&
                          take_varint(&cursor, &size);) {
        value += change & 1 ? ~(int64_t)(change >> 1) : (int64_t)(change >> 1);
        at += size;
        if (distance < at)
            return value;
    }
    return -1;
}

struct nm_source_place nm_go_place(const struct nm_binary *binary, uint64_t address)
{
    struct table table = open_table(binary);
    uint64_t low = 0, high = table.header[FUNCTION_COUNT];
    if (high == 0 || address < entry_of(&table, 0) || address >= entry_of(&table, high))
        return (struct nm_source_place){ 0 };
    while (high - low > 1) {
        uint64_t middle = (low + high) / 2;
        *(entry_of(&table, middle) <= address ? &low : &high) = middle;
    }
    uint64_t distance = address - entry_of(&table, low);
    int64_t file = value_at(&table, word_of(&table, low, FILE_VALUES), distance);
    int64_t line = value_at(&table, word_of(&table, low, LINE_VALUES), distance);
    struct nm_source_place place = { text_at(&table, NAMES, word_of(&table, low, NAME)) };
    if (file < 0 || line <= 0)
        return place;
    uint64_t in_units = 4 * (word_of(&table, low, UNIT) + (uint64_t)file);
    place.file = text_at(&table, FILES, number_at(part_of(&table, UNITS, 0), in_units, 4));
    place.line = (unsigned)line;
    return place;
}
