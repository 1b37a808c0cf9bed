/* boofuzz's blocks and primitives, in both spellings: s_string("a") and String("name", "a"). */
#include "base/text.h"
#include "formats/boofuzz/model.h"

#include <float.h>

enum { MOST_PADDING = 1 << 22, MOST_WIDTH = 1024 };

struct making {
    struct nm_bf_model *model;
    const struct nm_py_call *call;
    const char *parameters; /* in their order */
    struct nm_bf_element *element;
    size_t width;
};

#define LOSE(making, ...) nm_bf_lose((making)->model, (making)->element->place, __VA_ARGS__)

/* NULL when it is absent or None. */
static const struct nm_py_value *argument(const struct making *making, const char *name)
{
    struct nm_span keyword = nm_span_of_text(name);
    const struct nm_py_value *value =
        nm_py_argument(making->call, nm_bf_word_position(making->parameters, keyword), keyword);
    return value != NULL && value->kind != NM_PY_NONE ? value : NULL;
}

static const char *value_name(const struct making *making)
{
    return nm_bf_is_among(NM_SPAN("value"), making->parameters) ? "value" : "default_value";
}

static struct nm_span string(const struct making *making, const char *name,
                             struct nm_span otherwise)
{
    const struct nm_py_value *value = argument(making, name);
    if (value != NULL && nm_py_is_string(value))
        return value->text;
    if (value != NULL)
        LOSE(making, "`%s` is not a constant string, and is left out", name);
    return otherwise;
}

static int64_t integer(const struct making *making, const char *name, int64_t otherwise)
{
    const struct nm_py_value *value = argument(making, name);
    if (value != NULL && value->kind == NM_PY_INTEGER)
        return value->integer;
    if (value != NULL)
        LOSE(making, "`%s` is not a constant number, and is left out", name);
    return otherwise;
}

static struct nm_py_value list(const struct making *making, const char *name)
{
    const struct nm_py_value *value = argument(making, name);
    if (value != NULL && value->kind == NM_PY_LIST)
        return *value;
    if (value != NULL)
        LOSE(making, "`%s` is not a constant list, and is left out", name);
    return (struct nm_py_value){ .kind = NM_PY_LIST };
}

static bool is_big_endian(const struct making *making, bool otherwise)
{
    const struct nm_py_value *value = argument(making, "endian");
    if (value != NULL && !nm_bf_is_among(value->text, "> < big little BIG_ENDIAN LITTLE_ENDIAN"))
        LOSE(making, "`endian` is not a constant, and is left out");
    return value == NULL ? otherwise : nm_bf_is_among(value->text, "> big BIG_ENDIAN");
}

static void keep_bytes(struct making *making, struct nm_buffer *bytes)
{
    making->element->bytes = nm_arena_copy(making->model->arena, nm_buffer_span(bytes));
    nm_buffer_free(bytes);
}

static void make_plain(struct making *making)
{
    struct nm_span otherwise =
        making->element->kind == NM_BF_DELIMITER ? NM_SPAN(" ") : NM_SPAN("");
    making->element->bytes = string(making, value_name(making), otherwise);
}

static void make_binary(struct making *making)
{
    struct nm_span text = string(making, "value", NM_SPAN(""));
    struct nm_buffer digits = { 0 }, bytes = { 0 };
    for (size_t i = 0; i < text.size; i++) {
        struct nm_span pair = nm_span_slice(text, i, 2);
        if (nm_bf_is_among(pair, "0x \\x"))
            i++;
        else if (text.bytes[i] > ' ' && text.bytes[i] != ',')
            nm_buffer_add_byte(&digits, text.bytes[i]);
    }
    if (!nm_text_unhex(&bytes, nm_buffer_span(&digits)))
        LOSE(making, "this is not hexadecimal");
    nm_buffer_free(&digits);
    keep_bytes(making, &bytes);
}

/* What the encoding lacks becomes '?', as in boofuzz. The text is UTF-8. */
static void encode(struct making *making, struct nm_span text, struct nm_span encoding,
                   struct nm_buffer *out)
{
    bool is_latin = nm_bf_is_among(encoding, "latin-1 latin1 latin_1 iso-8859-1");
    bool is_wide =
        nm_bf_is_among(encoding, "utf-16-le utf-16le utf_16_le utf-16-be utf-16be utf_16_be");
    if (!is_latin && !is_wide && !nm_bf_is(encoding, "ascii")) {
        if (!nm_bf_is_among(encoding, "utf-8 utf8 utf_8 UTF-8"))
            LOSE(making, "the encoding %.*s is replaced by UTF-8", NM_BF_QUOTE(encoding));
        nm_buffer_add(out, text);
        return;
    }
    unsigned most = is_wide ? 0xffff : is_latin ? 0xff : 0x7f;
    for (size_t i = 0; i < text.size;) {
        unsigned code = text.bytes[i++];
        code &= code < 0x80 ? 0x7f : code < 0xe0 ? 0x1f : 0x0f;
        while (i < text.size && (text.bytes[i] & 0xc0) == 0x80)
            code = code << 6 | (text.bytes[i++] & 0x3f);
        (nm_span_ends_with(encoding, NM_SPAN("be"))
             ? nm_buffer_add_big_endian
             : nm_buffer_add_little_endian)(out, 1 + is_wide, code <= most ? code : '?');
    }
}

static void make_string(struct making *making)
{
    const struct nm_py_value *value = argument(making, value_name(making));
    bool is_static_style = nm_span_starts_with(making->call->name, NM_SPAN("s_"));
    struct nm_span encoding =
        string(making, "encoding", is_static_style ? NM_SPAN("ascii") : NM_SPAN("utf-8"));
    struct nm_span padding = string(making, "padding", NM_SPAN("\0"));
    int64_t size = integer(making, "size", 0);
    struct nm_buffer bytes = { 0 };
    encode(making, string(making, value_name(making), NM_SPAN("")),
           value != NULL && value->kind == NM_PY_TEXT ? encoding : NM_SPAN("utf-8"), &bytes);

    size_t missing = size > (int64_t)bytes.size && padding.size > 0 ? (size_t)size - bytes.size : 0;
    if (missing > 0 && missing > (MOST_PADDING - making->model->padding) / padding.size) {
        LOSE(making, "`size` is too large, and is left out");
        missing = 0;
    }
    making->model->padding += missing * padding.size;
    while (missing-- > 0)
        nm_buffer_add(&bytes, padding);
    making->element->is_sized = size > 0 && (size_t)size == bytes.size;
    keep_bytes(making, &bytes);
}

static void make_group(struct making *making)
{
    struct nm_py_value values = list(making, "values");
    making->element->others = values;
    making->element->is_group = true;
    bool has_first = values.count > 0 && nm_py_is_string(&values.items[0]);
    making->element->bytes =
        string(making, "default_value", has_first ? values.items[0].text : NM_SPAN(""));
}

static void make_from_file(struct making *making)
{
    make_plain(making);
    LOSE(making, "the file's values are left out; pass them to `fuzz -x` as a dictionary");
}

/* As Python prints it, with the fewest places that read back the same. boofuzz applies `s_format`
 * only to its mutations. */
static void print_real(double real, int least_places, struct nm_buffer *out)
{
    for (int places = least_places; places <= DBL_DECIMAL_DIG; places++) {
        nm_buffer_clear(out);
        nm_buffer_printf(out, "%.*f", places, real);
        if (strtod(nm_buffer_text(out), NULL) == real)
            return;
    }
}

static void make_float(struct making *making)
{
    const struct nm_py_value *value = argument(making, value_name(making));
    double real = value != NULL && value->kind == NM_PY_REAL
                      ? value->real
                      : (double)integer(making, value_name(making), 0);
    struct nm_buffer bytes = { 0 };
    if (integer(making, "encode_as_ieee_754", false)) {
        float single = (float)real;
        uint32_t bits;
        memcpy(&bits, &single, sizeof bits);
        (is_big_endian(making, true) ? nm_buffer_add_big_endian
                                     : nm_buffer_add_little_endian)(&bytes, sizeof bits, bits);
        making->element->is_sized = true;
    } else {
        print_real(real, value == NULL || value->kind == NM_PY_REAL, &bytes);
    }
    keep_bytes(making, &bytes);
}

static void lay_out_integer(struct making *making, int64_t width)
{
    struct nm_bf_element *element = making->element;
    if (width < 1 || width > MOST_WIDTH)
        LOSE(making, "this width is replaced by one byte");
    element->width = width < 1 || width > MOST_WIDTH ? 1 : (size_t)width;
    element->little_endian = !is_big_endian(making, false);
    element->as_digits = !nm_bf_is(string(making, "output_format", NM_SPAN("binary")), "binary");
}

/* boofuzz pads each bit field to whole bytes; it does not pack neighbours. */
static void make_integer(struct making *making)
{
    struct nm_bf_element *element = making->element;
    int64_t bits = making->width > 0 ? 8 * (int64_t)making->width : integer(making, "width", 8);
    const struct nm_py_value *value = argument(making, value_name(making));
    lay_out_integer(making, bits / 8 + (bits % 8 > 0));
    if (value != NULL && value->kind == NM_PY_BYTES && value->text.size == element->width) {
        element->kind = NM_BF_BYTES;
        element->bytes = value->text;
        element->is_sized = true;
        return;
    }
    int64_t number = integer(making, value_name(making), 0);
    uint64_t mask = bits > 0 && bits < 64 ? ((uint64_t)1 << bits) - 1 : UINT64_MAX;
    element->number = (uint64_t)number & (element->as_digits ? UINT64_MAX : mask);
    if (element->as_digits && integer(making, "signed", false) &&
        (element->number & mask) > mask / 2)
        number = (int64_t)(element->number | ~mask);
    if (element->as_digits && number < 0) {
        element->kind = NM_BF_STRING;
        element->bytes =
            nm_span_of_text(nm_arena_format(making->model->arena, "%lld", (long long)number));
    }
}

static void make_size(struct making *making)
{
    struct nm_bf_element *element = making->element;
    lay_out_integer(making, integer(making, "length", 4));
    element->link = (struct nm_bf_link){ .target = string(making, "block_name", NM_SPAN("")),
                                         .function = "size",
                                         .offset = (int32_t)integer(making, "offset", 0) };
    if (integer(making, "inclusive", false))
        element->link.offset += (int64_t)element->width;
    const struct nm_py_value *math = argument(making, "math");
    if (math != NULL && !nm_bf_link_math(&element->link, making->call, math))
        LOSE(making, "this `math` is not simple, and is left out; write it into the derivation");
}

static void make_checksum(struct making *making)
{
    static const struct {
        const char *name, *function;
        size_t width;
    } algorithms[] = { { "crc32", "crc32", 4 },     { "crc32c", "crc32c", 4 },
                       { "adler32", "adler32", 4 }, { "ipv4", "internet", 2 },
                       { "md5", "md5", 16 },        { "sha1", "sha1", 20 } };
    struct nm_bf_element *element = making->element;
    const struct nm_py_value *value = argument(making, "algorithm");
    struct nm_span name = value == NULL               ? NM_SPAN("crc32")
                          : value->kind == NM_PY_TEXT ? value->text
                                                      : NM_SPAN("");
    int64_t length = integer(making, "length", 0);
    for (size_t i = 0; i < NM_COUNT(algorithms); i++) {
        if (!nm_bf_is(name, algorithms[i].name))
            continue;
        lay_out_integer(making, (int64_t)algorithms[i].width);
        element->link = (struct nm_bf_link){ .target = string(making, "block_name", NM_SPAN("")),
                                             .function = algorithms[i].function };
        if ((length != 0 && length != (int64_t)element->width) ||
            (element->width > 8 && !element->little_endian))
            LOSE(making, "the checksum is sent whole, in its usual byte order");
        return;
    }
    lay_out_integer(making, length != 0 ? length : 2);
    LOSE(making, "this checksum's algorithm is left out, and the field holds zero");
}

static void make_mirror(struct making *making)
{
    making->element->link.target = string(making, "primitive_name", NM_SPAN(""));
}

static void make_repeat(struct making *making)
{
    making->element->link.target = string(making, "block_name", NM_SPAN(""));
    if (argument(making, "variable") != NULL || argument(making, "default_value") != NULL)
        LOSE(making, "the number of repetitions is left out, and is none by default");
}

static void take_children(struct making *making)
{
    const struct nm_py_value *only = argument(making, "children");
    struct nm_py_value children = only != NULL && only->kind == NM_PY_OBJECT
                                      ? (struct nm_py_value){ .items = only, .count = 1 }
                                      : list(making, "children");
    for (size_t i = 0; i < children.count; i++) {
        if (children.items[i].kind == NM_PY_OBJECT)
            NM_ARENA_PUSH(making->model->arena, making->element->children,
                          children.items[i].object);
        else
            LOSE(making, "child %zu is not one of boofuzz's primitives, and is left out", i + 1);
    }
}

static void make_block(struct making *making)
{
    const struct nm_py_value *one = argument(making, "dep_value");
    take_children(making);
    making->element->condition = (struct nm_bf_condition){
        .field = string(making, "dep", NM_SPAN("")),
        .comparison = string(making, "dep_compare", NM_SPAN("==")),
        .values = one != NULL ? (struct nm_py_value){ .items = one, .count = 1 }
                              : list(making, "dep_values"),
    };
    if (argument(making, "encoder") != NULL)
        LOSE(making, "the encoder is left out, so the block is sent as it stands");
}

static void make_aligned(struct making *making)
{
    int64_t modulus = integer(making, "modulus", 1);
    take_children(making);
    making->element->modulus = modulus < 1 || modulus > MOST_WIDTH ? 1 : (size_t)modulus;
    making->element->bytes = string(making, "pattern", NM_SPAN("\0"));
    LOSE(making, "the padding fits the default message, and does not follow mutations");
}

static void make_request(struct making *making)
{
    struct nm_bf_element *request = nm_bf_new_request(making->model, making->element->name);
    request->place = making->element->place;
    making->element = request;
    int64_t weight = integer(making, "weight", 1);
    request->weight = (uint64_t)NM_MAX(NM_MIN(weight, 1000), 1);
    take_children(making);
}

#define NUMBER "value endian output_format signed full_range fuzzable name fuzz_values"
#define NAMED "name default_value "
#define CONDITION "group encoder dep dep_value dep_values dep_compare"

static const struct constructor {
    const char *functions, *function_parameters;
    const char *class_name, *class_parameters;
    enum nm_bf_kind kind;
    void (*make)(struct making *making);
    size_t width;
} constructors[] = {
    { "s_initialize", "name weight", "Request", "name children", NM_BF_REQUEST, make_request },
    { "s_block s_block_start", "name " CONDITION, "Block", NAMED "request children " CONDITION,
      NM_BF_BLOCK, make_block },
    { "s_aligned", "modulus pattern name", "Aligned", "name modulus request pattern", NM_BF_BLOCK,
      make_aligned },
    { "s_static s_raw s_dunno s_unknown", "value name", "Static", NAMED, NM_BF_STATIC, make_plain },
    { "s_binary", "value name", "", "", NM_BF_STATIC, make_binary },
    { "s_delim", "value fuzzable name", "Delim", NAMED, NM_BF_DELIMITER, make_plain },
    { "s_string", "value size padding encoding fuzzable max_len name", "String",
      NAMED "size padding encoding max_len", NM_BF_STRING, make_string },
    { "s_bytes", "value size padding fuzzable max_len name", "Bytes", NAMED "size padding max_len",
      NM_BF_BYTES, make_plain },
    { "s_random", "value min_length max_length num_mutations fuzzable step name", "RandomData",
      NAMED, NM_BF_BYTES, make_plain },
    { "s_simple", "value name fuzz_values fuzzable", "Simple", NAMED "fuzz_values", NM_BF_STRING,
      make_plain },
    { "s_group", "name values default_value", "Group", "name values default_value", NM_BF_STRING,
      make_group },
    { "s_from_file", "value filename encoding fuzzable max_len name", "FromFile", NAMED,
      NM_BF_STRING, make_from_file },
    { "s_float",
      "value s_format f_min f_max max_mutations fuzzable seed encode_as_ieee_754 endian name",
      "Float", NAMED "s_format f_min f_max max_mutations seed encode_as_ieee_754 endian",
      NM_BF_STRING, make_float },
    { "s_bit_field s_bit s_bits",
      "value width endian output_format signed full_range fuzzable name fuzz_values", "BitField",
      NAMED "width max_num endian output_format signed", NM_BF_INTEGER, make_integer },
    { "s_byte s_char", NUMBER, "Byte", NAMED, NM_BF_INTEGER, make_integer, 1 },
    { "s_word s_short", NUMBER, "Word", NAMED, NM_BF_INTEGER, make_integer, 2 },
    { "s_dword s_long s_int", NUMBER, "DWord", NAMED, NM_BF_INTEGER, make_integer, 4 },
    { "s_qword s_double", NUMBER, "QWord", NAMED, NM_BF_INTEGER, make_integer, 8 },
    { "s_size s_sizer",
      "block_name offset length endian output_format inclusive signed math fuzzable name", "Size",
      "name block_name request offset length endian output_format inclusive signed math",
      NM_BF_INTEGER, make_size },
    { "s_checksum", "block_name algorithm length endian fuzzable name", "Checksum",
      "name block_name request algorithm length endian", NM_BF_INTEGER, make_checksum },
    { "s_mirror", "primitive_name name", "Mirror", "name primitive_name", NM_BF_BYTES,
      make_mirror },
    { "s_repeat s_repeater", "block_name min_reps max_reps step variable fuzzable name", "Repeat",
      "name block_name request min_reps max_reps step variable default_value", NM_BF_REPEAT,
      make_repeat },
};

static const struct constructor *find_constructor(struct nm_span name)
{
    for (size_t i = 0; i < NM_COUNT(constructors); i++)
        if (nm_bf_is_among(name, constructors[i].functions) ||
            nm_bf_is_among(name, constructors[i].class_name))
            return &constructors[i];
    return NULL;
}

bool nm_bf_is_constructor(struct nm_span name)
{
    return find_constructor(name) != NULL;
}

/* SPFuzz's `type` argument. */
static const char *head_class(const struct making *making)
{
    static const char *const classes[][2] = { { "cmd command", "command" },
                                              { "len length size", "length" },
                                              { "ver version", "version" },
                                              { "mark marker flag", "marker" } };
    struct nm_span type = string(making, "type", NM_SPAN(""));
    for (size_t i = 0; i < NM_COUNT(classes); i++)
        if (nm_bf_is_among(type, classes[i][0]))
            return classes[i][1];
    if (type.size > 0)
        LOSE(making, "the type %.*s is no head class, so the field is content", NM_BF_QUOTE(type));
    return NULL;
}

struct nm_bf_element *nm_bf_construct(struct nm_bf_model *model, const struct nm_py_call *call,
                                      bool *pushes)
{
    const struct constructor *constructor = find_constructor(call->name);
    if (constructor == NULL)
        return NULL;
    *pushes = !nm_bf_is(call->name, constructor->class_name);
    struct nm_bf_element *element = NM_NEW(model->arena, struct nm_bf_element, 1);
    struct making making = { model, call,
                             *pushes ? constructor->function_parameters
                                     : constructor->class_parameters,
                             element, constructor->width };
    element->kind = constructor->kind;
    element->place = (struct nm_bf_place){ model->path, call->line };
    element->name = string(&making, "name", NM_SPAN(""));
    element->fixed = !integer(&making, "fuzzable", constructor->kind != NM_BF_STATIC);
    element->head_class = head_class(&making);
    element->others = list(&making, "fuzz_values");
    if (argument(&making, "**") != NULL)
        LOSE(&making, "the ** arguments are left out");
    constructor->make(&making);
    return making.element;
}
