/* A service is a server port, with every conversation in which a client sent it something. Each
 * step below narrows the services that are still wanted. */
#include "formats/capture/selection.h"

#include "formats/capture/roles.h"

enum { MOST_LISTED = 20, SESSIONS_TRIED = 8 };

static const double some_fit = 0.5;
static const double good_fit = 0.9;

struct service {
    uint16_t port;
    bool chosen;
    bool has_single_host; /* some of it is neither multicast nor broadcast */
    size_t tried;
    double fit_sum;
};

struct picker {
    const struct nm_wanted *wanted;
    struct nm_arena *arena;
    struct nm_names *warnings;
    struct nm_cast *casts;
    size_t count;
    struct nm_map places; /* from a port to its service, plus 1 */
    NM_ARRAY(struct service) services;
};

static bool is_session(const struct picker *picker, const struct nm_cast *cast)
{
    const struct nm_wanted *wanted = picker->wanted;
    return !cast->is_side && nm_recording_has(&cast->recording, NM_FROM_CLIENT) &&
           (!wanted->knows_transport || cast->recording.transport == wanted->transport);
}

static void list_conversation(struct nm_buffer *out, const struct nm_cast *cast, size_t number)
{
    const struct nm_flow *conversation = cast->conversation;
    size_t sizes[2] = { 0, 0 };
    for (size_t i = 0; i < conversation->pieces.count; i++)
        sizes[conversation->pieces.items[i].end] += conversation->pieces.items[i].bytes.size;
    nm_buffer_printf(out, "\n  %2zu  %s  ", number,
                     conversation->transport == NM_TCP ? "tcp" : "udp");
    nm_endpoint_print(out, &conversation->ends[cast->client]);
    nm_buffer_add_text(out, cast->is_guess ? " <-> " : " -> ");
    nm_endpoint_print(out, &conversation->ends[!cast->client]);
    nm_buffer_printf(out, "  %zu bytes, %zu back%s", sizes[cast->client], sizes[!cast->client],
                     cast->is_side ? "  (a second connection)" : "");
}

static enum nm_status fail_with_list(const struct picker *picker, const char *cause,
                                     struct nm_error *err)
{
    struct nm_buffer list = { 0 };
    struct nm_map listed_ports = { 0 };
    size_t listed = 0;
    for (size_t i = 0; i < picker->count && listed < MOST_LISTED; i++) {
        const struct nm_cast *cast = &picker->casts[i];
        /* Of a long list, one line for each port says most. */
        if (picker->count <= MOST_LISTED ||
            (!cast->is_side && nm_map_add(&listed_ports, cast->recording.server_port))) {
            list_conversation(&list, cast, i + 1);
            listed++;
        }
    }
    if (listed < picker->count)
        nm_buffer_printf(&list, "\n  and %zu more", picker->count - listed);
    const char *option = picker->wanted->port_option;
    nm_error_write(err, 0,
                   "%s. Its conversations:%s\n"
                   "Name the server's port with %s N, or pick one with --conversation N",
                   cause, nm_buffer_text(&list), option ? option : "--port");
    nm_buffer_free(&list);
    nm_map_free(&listed_ports);
    return NM_BAD_INPUT;
}

/* Where the ports gave no clue, the client is the end whose bytes the protocol recognises. */
static void settle_guess(const struct picker *picker, struct nm_cast *cast)
{
    const struct nm_wanted *wanted = picker->wanted;
    if (!nm_recording_has(&cast->recording, NM_FROM_SERVER)) {
        cast->is_guess = false;
    } else if (wanted->fit != NULL && wanted->transport == NM_TCP) {
        struct nm_cast reversed = *cast;
        nm_cast_reverse(&reversed, picker->arena);
        double lead = wanted->fit(wanted->context, &cast->recording) -
                      wanted->fit(wanted->context, &reversed.recording);
        if (lead < 0)
            *cast = reversed;
        cast->is_guess = lead == 0;
    }
}

static struct service *service_at(const struct picker *picker, uint16_t port)
{
    const uint64_t *place = nm_map_find(&picker->places, port);
    return place ? &picker->services.items[*place - 1] : NULL;
}

static void gather_services(struct picker *picker)
{
    const struct nm_wanted *wanted = picker->wanted;
    for (size_t i = 0; i < picker->count; i++) {
        struct nm_cast *cast = &picker->casts[i];
        if (cast->is_guess)
            settle_guess(picker, cast);
        if (!is_session(picker, cast))
            continue;
        uint64_t *place = nm_map_at(&picker->places, cast->recording.server_port);
        if (*place == 0) {
            NM_ARENA_PUSH(picker->arena, picker->services,
                          (struct service){ .port = cast->recording.server_port });
            *place = picker->services.count;
        }
        struct service *service = &picker->services.items[*place - 1];
        service->has_single_host |= !nm_endpoint_is_group(&cast->conversation->ends[!cast->client]);
        if (wanted->fit != NULL && service->tried < SESSIONS_TRIED) {
            service->fit_sum += wanted->fit(wanted->context, &cast->recording);
            service->tried++;
        }
    }
}

static double fit_of(const struct service *service)
{
    return service->tried == 0 ? 0 : service->fit_sum / (double)service->tried;
}

/* Gives how many services it marked. */
static size_t want_fitting(struct picker *picker, double least)
{
    size_t marked = 0;
    for (size_t i = 0; i < picker->services.count; i++) {
        if (fit_of(&picker->services.items[i]) >= least) {
            picker->services.items[i].chosen = true;
            marked++;
        }
    }
    return marked;
}

/* A network's own chatter, sent to groups, does not count against a single real service. */
static bool want_the_only_one(struct picker *picker)
{
    struct service *only = NULL;
    for (size_t i = 0; i < picker->services.count; i++) {
        struct service *service = &picker->services.items[i];
        if (!service->has_single_host && picker->services.count > 1)
            continue;
        if (only != NULL)
            return false;
        only = service;
    }
    if (only != NULL)
        only->chosen = true;
    return only != NULL;
}

static enum nm_status want_services(struct picker *picker, struct nm_error *err)
{
    const struct nm_wanted *wanted = picker->wanted;
    const char *over = !wanted->knows_transport      ? ""
                       : wanted->transport == NM_TCP ? " over TCP"
                                                     : " over UDP";
    struct service *named = service_at(picker, wanted->port ? wanted->port : wanted->likely_port);
    if (named != NULL)
        named->chosen = true;
    if (wanted->port != 0 && named == NULL)
        return fail_with_list(
            picker,
            nm_arena_format(picker->arena, "no client sends to port %u%s", wanted->port, over),
            err);
    if (picker->services.count == 0)
        return fail_with_list(
            picker, nm_arena_format(picker->arena, "no client sends anything%s", over), err);
    if (wanted->port != 0 || want_fitting(picker, good_fit) > 0 || named != NULL ||
        want_the_only_one(picker) || want_fitting(picker, some_fit) == 1)
        return NM_OK;
    return fail_with_list(picker, "the capture holds several services", err);
}

static enum nm_status take(const struct picker *picker, size_t index, struct nm_recordings *out,
                           struct nm_error *err)
{
    const struct nm_cast *cast = &picker->casts[index];
    const struct nm_flow *conversation = cast->conversation;
    if (conversation->cut_packet != 0)
        return nm_capture_fail_cut(conversation->cut_packet, conversation->cut_size, err);
    if (cast->is_guess)
        return fail_with_list(picker,
                              nm_arena_format(picker->arena,
                                              "conversation %zu has no handshake, and its ports "
                                              "do not tell which end is the server",
                                              index + 1),
                              err);
    for (unsigned end = 0; end < 2; end++)
        if (conversation->gaps[end] != 0)
            NM_ARENA_PUSH(picker->arena, *picker->warnings,
                          nm_arena_format(
                              picker->arena,
                              "the capture lacks some of the %s's bytes before packet %zu; "
                              "what it sent after them is left out",
                              end == cast->client ? "client" : "server", conversation->gaps[end]));
    NM_ARENA_PUSH(picker->arena, *out, cast->recording);
    return NM_OK;
}

static enum nm_status take_numbered(const struct picker *picker, struct nm_recordings *out,
                                    struct nm_error *err)
{
    size_t number = picker->wanted->conversation;
    if (number > picker->count)
        return fail_with_list(
            picker, nm_arena_format(picker->arena, "there is no conversation %zu", number), err);
    if (!nm_recording_has(&picker->casts[number - 1].recording, NM_FROM_CLIENT))
        return fail_with_list(
            picker,
            nm_arena_format(picker->arena, "the client sends nothing in conversation %zu", number),
            err);
    return take(picker, number - 1, out, err);
}

static enum nm_status take_wanted(struct picker *picker, struct nm_recordings *out,
                                  struct nm_error *err)
{
    NM_TRY(want_services(picker, err));
    for (size_t i = 0; i < picker->count; i++) {
        const struct nm_cast *cast = &picker->casts[i];
        const struct service *service = service_at(picker, cast->recording.server_port);
        if (service != NULL && service->chosen && is_session(picker, cast))
            NM_TRY(take(picker, i, out, err));
    }
    return NM_OK;
}

enum nm_status nm_select_sessions(struct nm_capture *capture, const struct nm_wanted *wanted,
                                  struct nm_arena *arena, struct nm_recordings *out,
                                  struct nm_error *err)
{
    uint16_t expected_port = wanted->port ? wanted->port : wanted->likely_port;
    struct picker picker = {
        .wanted = wanted,
        .arena = arena,
        .warnings = &capture->warnings,
        .casts = nm_cast_roles(capture, expected_port, arena),
        .count = capture->conversations.count,
    };
    gather_services(&picker);
    enum nm_status status = wanted->conversation != 0 ? take_numbered(&picker, out, err)
                                                      : take_wanted(&picker, out, err);
    nm_map_free(&picker.places);
    return status;
}
