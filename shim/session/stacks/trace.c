#include "session/stacks/trace.h"

#include "session/base/keep.h"

#include <dlfcn.h>
#include <unwind.h>

struct tracer {
    bool is_at_work;
    bool awaits_caller; /* of the last frame added */
    void *way_out[5];
    struct nm_trace trace;
};

static struct {
    __typeof__(&_Unwind_Backtrace) backtrace;
    __typeof__(&_Unwind_GetIPInfo) place;
    __typeof__(&_Unwind_GetRegionStart) function;
    __typeof__(&_Unwind_GetCFA) stack_pointer;
} unwinder;

static struct tracer *tracer;

void nm_load_unwinder(void)
{
    static bool has_tried;
    if (has_tried)
        return;
    has_tried = true;
    void *library = dlopen("libgcc_s.so.1", RTLD_NOW);
    if (library) {
        *(void **)&unwinder.place = dlsym(library, "_Unwind_GetIPInfo");
        *(void **)&unwinder.function = dlsym(library, "_Unwind_GetRegionStart");
        *(void **)&unwinder.stack_pointer = dlsym(library, "_Unwind_GetCFA");
        *(void **)&unwinder.backtrace = dlsym(library, "_Unwind_Backtrace");
    }
    dlerror();
}

void nm_trace_start(void)
{
    tracer = nm_keep(sizeof *tracer);
}

static bool add_frame(struct nm_trace *trace, uintptr_t place, uintptr_t function)
{
    const struct nm_object *object = nm_object_at(place);
    if (!object || object->is_runtime)
        return false;
    trace->places[trace->count] = place;
    trace->returns[trace->count] = NULL;
    trace->functions[trace->count++] = function;
    return true;
}

static _Unwind_Reason_Code visit_frame(struct _Unwind_Context *frame, void *unused)
{
    (void)unused;
    struct nm_trace *trace = &tracer->trace;
    int is_exact = 0;
    uintptr_t place = unwinder.place(frame, &is_exact);
    uintptr_t *pushed = (uintptr_t *)unwinder.stack_pointer(frame) - 1;
    if (tracer->awaits_caller && !is_exact && *pushed == place)
        trace->returns[trace->count - 1] = pushed;
    if (trace->count == NM_MAX_TRACED)
        return _URC_END_OF_STACK;
    tracer->awaits_caller =
        add_frame(trace, is_exact ? place : place - 1, unwinder.function(frame));
    return _URC_NO_REASON;
}

static void run_unwinder(void)
{
    tracer->is_at_work = true;
    tracer->awaits_caller = false;
    if (!__builtin_setjmp(tracer->way_out))
        unwinder.backtrace(visit_frame, NULL);
    tracer->is_at_work = false;
}

const struct nm_trace *nm_trace_stack(uintptr_t place)
{
    tracer->trace.count = 0;
    if (unwinder.backtrace)
        run_unwinder();
    if (tracer->trace.count == 0)
        add_frame(&tracer->trace, place, place);
    return &tracer->trace;
}

bool nm_is_tracing(void)
{
    return tracer->is_at_work;
}

void nm_trace_cut_short(void)
{
    __builtin_longjmp(tracer->way_out, 1);
}
