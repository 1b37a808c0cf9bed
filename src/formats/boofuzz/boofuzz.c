/* Importing, in three passes:
 *   1. read each script, and follow its calls to build requests and the session's graph (here);
 *   2. lay each request out as a tree of named fields, and link them (boofuzz_tree.c, spfuzz.c);
 *   3. write the description (boofuzz_write.c). */
#include "formats/boofuzz/boofuzz.h"

#include "base/cursor.h"
#include "formats/boofuzz/model.h"
#include "formats/boofuzz/spfuzz.h"

#include <stdarg.h>
#include <stdio.h>

size_t nm_bf_word_position(const char *list, struct nm_span word)
{
    struct nm_cursor cursor = nm_cursor_over(nm_span_of_text(list));
    struct nm_span listed;
    for (size_t position = 0; nm_cursor_word(&cursor, &listed); position++)
        if (nm_span_equal(listed, word))
            return position;
    return NM_NOT_FOUND;
}

void nm_bf_lose(struct nm_bf_model *model, struct nm_bf_place place, const char *format, ...)
{
    char text[320];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    uint64_t where = nm_span_hash(nm_span_of_text(place.path), place.line);
    if (nm_map_add(&model->reported, nm_span_hash(nm_span_of_text(text), where)))
        NM_ARENA_PUSH(
            model->arena, model->import->losses,
            (struct nm_import_loss){ place.path, place.line,
                                     nm_arena_text(model->arena, nm_span_of_text(text)) });
}

struct nm_bf_element *nm_bf_request(struct nm_bf_model *model, struct nm_span name)
{
    uint64_t *number = nm_map_at(&model->request_names, nm_span_hash(name, 0));
    if (*number == 0) {
        struct nm_bf_element *request = NM_NEW(model->arena, struct nm_bf_element, 1);
        *request = (struct nm_bf_element){ .kind = NM_BF_REQUEST, .name = name, .open = request };
        NM_ARENA_PUSH(model->arena, model->requests, request);
        *number = model->requests.count;
    }
    return model->requests.items[*number - 1];
}

struct nm_bf_element *nm_bf_new_request(struct nm_bf_model *model, struct nm_span name)
{
    if (nm_bf_request(model, name)->defined)
        *nm_map_at(&model->request_names, nm_span_hash(name, 0)) = 0;
    struct nm_bf_element *request = nm_bf_request(model, name);
    request->defined = true;
    return request;
}

static struct nm_bf_place place_of(const struct nm_bf_model *model, const struct nm_py_call *call)
{
    return (struct nm_bf_place){ model->path, call->line };
}

static struct nm_bf_element *element_of(const struct nm_py_value *value)
{
    return value != NULL && value->kind == NM_PY_OBJECT ? value->object : NULL;
}

static void push(struct nm_bf_model *model, struct nm_bf_element *into,
                 struct nm_bf_element *element)
{
    struct nm_bf_element *block = into->kind == NM_BF_REQUEST ? into->open : into;
    NM_ARENA_PUSH(model->arena, block->children, element);
    if (into->kind == NM_BF_REQUEST && element->kind == NM_BF_BLOCK) {
        element->outer = block;
        into->open = element;
    }
}

static void end_block(struct nm_bf_element *request)
{
    if (request != NULL && request->kind == NM_BF_REQUEST && request->open->outer != NULL)
        request->open = request->open->outer;
}

static struct nm_bf_element *call_get(struct nm_bf_model *model, const struct nm_py_call *call)
{
    const struct nm_py_value *name = nm_py_argument(call, 0, NM_SPAN("name"));
    if (name != NULL && name->kind != NM_PY_NONE)
        model->current = nm_bf_request(model, name->text);
    return model->current;
}

static struct nm_bf_element *call_block_end(struct nm_bf_model *model,
                                            const struct nm_py_call *call)
{
    (void)call;
    end_block(model->current);
    return NULL;
}

static struct nm_bf_element *call_pop(struct nm_bf_model *model, const struct nm_py_call *call)
{
    (void)model;
    end_block(element_of(&call->receiver));
    return NULL;
}

static struct nm_bf_element *call_push(struct nm_bf_model *model, const struct nm_py_call *call)
{
    struct nm_bf_element *into = element_of(&call->receiver);
    struct nm_bf_element *item = element_of(nm_py_argument(call, 0, NM_SPAN("item")));
    if (into != NULL && item != NULL)
        push(model, into, item);
    else if (into != NULL || item != NULL)
        nm_bf_lose(model, place_of(model, call), "this push is not followed");
    return NULL;
}

static struct nm_bf_element *request_of(struct nm_bf_model *model, const struct nm_py_value *value)
{
    struct nm_bf_element *element = element_of(value);
    if (value != NULL && value->kind == NM_PY_TEXT)
        return nm_bf_request(model, value->text);
    return element != NULL && element->kind == NM_BF_REQUEST ? element : NULL;
}

static struct nm_bf_element *call_connect(struct nm_bf_model *model, const struct nm_py_call *call)
{
    const struct nm_py_value *first = nm_py_argument(call, 0, NM_SPAN("src"));
    const struct nm_py_value *second = nm_py_argument(call, 1, NM_SPAN("dst"));
    const struct nm_py_value *callback = nm_py_argument(call, 2, NM_SPAN("callback"));
    struct nm_bf_edge edge = { request_of(model, first), request_of(model, second),
                               place_of(model, call) };
    if (first == NULL || first->kind == NM_PY_LIST)
        return NULL; /* a socket's connect */
    bool from_root = first->kind == NM_PY_UNKNOWN && nm_bf_is(first->text, "root");
    if (second == NULL || second->kind == NM_PY_NONE) {
        edge = (struct nm_bf_edge){ NULL, edge.from, edge.place };
        from_root = true;
    }
    if (edge.to == NULL || (edge.from == NULL && !from_root))
        nm_bf_lose(model, edge.place, "this connect names no request that is known");
    else
        NM_ARENA_PUSH(model->arena, model->edges, edge);
    if (callback != NULL && callback->kind != NM_PY_NONE)
        nm_bf_lose(model, edge.place,
                   "the callback is left out; a derived field can take a value from a reply");
    return NULL;
}

/* Only the transport and the port are kept. The host is never used. */
static struct nm_bf_element *call_connection(struct nm_bf_model *model,
                                             const struct nm_py_call *call)
{
    const struct nm_py_value *port = nm_py_argument(call, 1, NM_SPAN("port"));
    const struct nm_py_value *proto = nm_py_argument(call, 2, NM_SPAN("proto"));
    struct nm_span transport = proto != NULL ? proto->text : NM_SPAN("");
    model->udp = nm_span_starts_with(call->name, NM_SPAN("UDP")) || nm_bf_is(transport, "udp");
    if (port != NULL && port->kind == NM_PY_INTEGER && port->integer > 0 &&
        port->integer <= UINT16_MAX)
        model->port = (unsigned)port->integer;
    if (nm_span_starts_with(call->name, NM_SPAN("SSL")) ||
        nm_span_starts_with(call->name, NM_SPAN("Raw")) ||
        nm_bf_is_among(transport, "ssl raw-l2 raw-l3"))
        nm_bf_lose(model, place_of(model, call), "this kind of connection becomes plain TCP");
    return NULL;
}

static struct nm_bf_element *call_session(struct nm_bf_model *model, const struct nm_py_call *call)
{
    for (size_t i = 0; i < call->count; i++)
        if (nm_span_ends_with(call->keywords[i], NM_SPAN("callbacks")))
            nm_bf_lose(model, place_of(model, call), "%.*s are left out",
                       NM_BF_QUOTE(call->keywords[i]));
    return NULL;
}

static struct nm_bf_element *call_dependency(struct nm_bf_model *model,
                                             const struct nm_py_call *call)
{
    NM_ARENA_PUSH(model->arena, model->dependencies,
                  (struct nm_bf_dependency){ *call, place_of(model, call) });
    return NULL;
}

static struct nm_bf_element *call_unsupported(struct nm_bf_model *model,
                                              const struct nm_py_call *call)
{
    nm_bf_lose(model, place_of(model, call), "%.*s is left out", NM_BF_QUOTE(call->name));
    return NULL;
}

static const struct action {
    const char *names;
    struct nm_bf_element *(*call)(struct nm_bf_model *model, const struct nm_py_call *call);
} actions[] = {
    { "s_get s_switch", call_get },
    { "s_block_end", call_block_end },
    { "push", call_push },
    { "pop", call_pop },
    { "connect s_connect", call_connect },
    { "SocketConnection TCPSocketConnection UDPSocketConnection SSLSocketConnection",
      call_connection },
    { "RawL2SocketConnection RawL3SocketConnection", call_connection },
    { "Session", call_session },
    { "inDep outDep resDep", call_dependency },
    { "register_post_test_case_callback", call_unsupported },
};

static struct nm_py_value on_call(void *context, const struct nm_py_call *call)
{
    struct nm_bf_model *model = context;
    bool pushes = false;
    struct nm_bf_element *element = nm_bf_construct(model, call, &pushes);
    if (element == NULL) {
        const struct action *action = actions;
        while (action < actions + NM_COUNT(actions) && !nm_bf_is_among(call->name, action->names))
            action++;
        if (action < actions + NM_COUNT(actions))
            element = action->call(model, call);
        else if (nm_span_starts_with(call->name, NM_SPAN("s_")))
            call_unsupported(model, call);
    } else if (pushes && element->kind == NM_BF_REQUEST) {
        model->current = element;
    } else if (pushes && model->current != NULL) {
        push(model, model->current, element);
    } else if (pushes) {
        nm_bf_lose(model, element->place, "this comes before any s_initialize, and is left out");
    }
    return (struct nm_py_value){ .kind = element != NULL ? NM_PY_OBJECT : NM_PY_UNKNOWN,
                                 .object = element };
}

static void on_leave(void *context, void *object)
{
    struct nm_bf_model *model = context;
    if (model->current != NULL && model->current->open == object)
        end_block(model->current);
}

static bool matters(struct nm_span name)
{
    return nm_span_starts_with(name, NM_SPAN("s_")) || nm_bf_is_constructor(name) ||
           nm_bf_is_among(name, "connect inDep outDep resDep");
}

static void on_report(void *context, unsigned line, const char *text)
{
    struct nm_bf_model *model = context;
    nm_bf_lose(model, (struct nm_bf_place){ model->path, line }, "%s", text);
}

bool nm_boofuzz_recognize(struct nm_span text)
{
    static const char *const openings[] = { "from boofuzz",
                                            "import boofuzz",
                                            "from sulley",
                                            "s_initialize(",
                                            "s initialize(",
                                            "session.connect(",
                                            "<pre>session.connect(",
                                            "s_connect(",
                                            "inDep(",
                                            "outDep(",
                                            "resDep(" };
    struct nm_cursor cursor = nm_cursor_over(nm_span_skip_bom(text));
    struct nm_span line;
    if (nm_span_find(text, NM_SPAN("\0")) != NM_NOT_FOUND)
        return false;
    while (nm_cursor_line(&cursor, &line))
        for (size_t i = 0; i < NM_COUNT(openings); i++)
            if (nm_span_starts_with(nm_span_trim(line), nm_span_of_text(openings[i])))
                return true;
    return false;
}

static enum nm_status read_script(struct nm_bf_model *model, struct nm_script script,
                                  struct nm_error *err)
{
    const struct nm_py_host host = { model, on_call, on_leave, matters, on_report };
    if (script.text.size > NM_SCRIPT_LIMIT)
        return nm_fail(err, NM_BAD_INPUT, "%s: a script may have at most %zu bytes", script.path,
                       NM_SCRIPT_LIMIT);
    model->path = script.path;
    model->current = NULL;
    script.text = nm_spfuzz_repair(model, script.text);
    return nm_py_read(script, &host, model->arena, err);
}

enum nm_status nm_boofuzz_import(const struct nm_script *scripts, size_t count, const char *name,
                                 struct nm_arena *arena, struct nm_import *out,
                                 struct nm_error *err)
{
    *out = (struct nm_import){ 0 };
    struct nm_bf_model model = { .arena = arena, .import = out, .path = "no script" };
    enum nm_status status = NM_OK;
    for (size_t i = 0; i < count && status == NM_OK; i++)
        status = read_script(&model, scripts[i], err);
    if (status == NM_OK)
        status = nm_bf_write(&model, name, err);
    nm_map_free(&model.request_names);
    nm_map_free(&model.reported);
    return status;
}
