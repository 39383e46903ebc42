/* Streams and events. */
#include "queue.h"

struct CUevent_st {
    struct CUevent_st *next;
    bool timed, recorded;
    int device;
    sim_work_id id;
    unsigned long long capture_id; /* if not 0, `id` is a node of that capture */
};

cudaStream_t sim_streams;
static cudaEvent_t events; /* so that those of a destroyed context are no leak */

static cudaStream_t add_stream(bool blocking) {
    static unsigned long long last_id;
    cudaStream_t stream = sim_allocate(sizeof *stream);
    *stream = (struct CUstream_st){
        .next = sim_streams, .id = ++last_id, .device = sim_current_device, .blocking = blocking};
    return sim_streams = stream;
}

cudaError_t sim_find_stream(cudaStream_t *stream) {
    static cudaStream_t legacy[SIM_DEVICES];
    static _Thread_local cudaStream_t per_thread[SIM_DEVICES];
    if ((uintptr_t)*stream <= (uintptr_t)cudaStreamPerThread) {
        const bool is_legacy = *stream != cudaStreamPerThread;
        cudaStream_t *implicit = &(is_legacy ? legacy : per_thread)[sim_current_device];
        if (!*implicit)
            *implicit = add_stream(!is_legacy);
        (*implicit)->legacy = is_legacy;
        *stream = *implicit;
    }
    for (cudaStream_t each = sim_streams; each; each = each->next)
        if (each == *stream)
            return cudaSuccess;
    return sim_error(cudaErrorInvalidResourceHandle);
}

/* The legacy stream and the blocking streams of its device wait for each other. */
static bool are_coupled(cudaStream_t a, cudaStream_t b) {
    return a->device == b->device && ((a->legacy && b->blocking) || (a->blocking && b->legacy));
}

cudaGraph_t sim_coupled_capture(cudaStream_t stream) {
    for (cudaStream_t each = sim_streams; stream->legacy && each; each = each->next)
        if (each->capture && are_coupled(stream, each))
            return each->capture;
    return NULL;
}

cudaError_t sim_open_stream(cudaStream_t *stream) {
    sim_make_room();
    SIM_TRY(sim_find_stream(stream));
    if (sim_coupled_capture(*stream))
        return sim_spoil(sim_coupled_capture(*stream), cudaErrorStreamCaptureImplicit);
    SIM_REQUIRE(!(*stream)->capture || !(*stream)->capture->spoiled,
                cudaErrorStreamCaptureInvalidated);
    return cudaSuccess;
}

sim_work_id sim_submit(cudaStream_t stream, sim_work work) {
    if (stream->capture) {
        sim_order_after(&work, stream->last_node);
        return stream->last_node = sim_add_node(stream->capture, work);
    }
    for (cudaStream_t each = sim_streams; each; each = each->next)
        if (are_coupled(stream, each))
            sim_order_after(&work, each->last);
    if (work.kind == WORK_KERNEL && work.launch.programmatic)
        work.launch.prerequisite = stream->last;
    else
        sim_order_after(&work, stream->last);
    return stream->last = sim_enqueue(work, stream->device);
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t *stream, unsigned flags) {
    SIM_CALL();
    *stream = add_stream(!(flags & cudaStreamNonBlocking));
    sim.census.streams++;
    return cudaSuccess;
}

cudaError_t cudaStreamCreate(cudaStream_t *stream) {
    return cudaStreamCreateWithFlags(stream, cudaStreamDefault);
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
    SIM_LOCK();
    SIM_REQUIRE((uintptr_t)stream > (uintptr_t)cudaStreamPerThread, cudaErrorInvalidResourceHandle);
    SIM_TRY(sim_find_stream(&stream));
    if (stream->capture && stream->capture->origin == stream)
        sim_abort("a stream was destroyed before its capture was ended");
    cudaStream_t legacy = cudaStreamLegacy;
    SIM_TRY(sim_find_stream(&legacy));
    if (are_coupled(stream, legacy) && !sim_is_done(stream->last)) {
        sim_work outlived = {.kind = WORK_MARK}; /* the legacy stream still waits for its work */
        sim_order_after(&outlived, stream->last);
        sim_order_after(&outlived, legacy->last);
        legacy->last = sim_enqueue(outlived, legacy->device);
    }
    SIM_UNLINK(sim_streams, stream);
    free(stream);
    sim.census.streams--;
    return cudaSuccess;
}

/* The id that a wait for the stream, or a query of it, is about. */
static cudaError_t end_of_stream(cudaStream_t stream, sim_work_id *id) {
    SIM_TRY(sim_open_stream(&stream));
    if (stream->capture)
        return sim_spoil(stream->capture, cudaErrorStreamCaptureUnsupported);
    SIM_TRY(sim_unsafe_call());
    *id = stream->legacy ? sim_submit(stream, (sim_work){.kind = WORK_MARK}) : stream->last;
    return cudaSuccess;
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
    SIM_CALL();
    sim_work_id id = 0;
    SIM_TRY(end_of_stream(stream, &id));
    sim_wait(id);
    return cudaSuccess;
}

cudaError_t cudaDeviceSynchronize(void) {
    SIM_CALL();
    for (cudaStream_t each = sim_streams; each; each = each->next)
        if (each->capture && each->device == sim_current_device)
            return sim_spoil(each->capture, cudaErrorStreamCaptureUnsupported);
    sim_wait_for_device(sim_current_device);
    return cudaSuccess;
}

cudaError_t cudaStreamGetId(cudaStream_t stream, unsigned long long *id) {
    SIM_CALL();
    SIM_TRY(sim_find_stream(&stream));
    *id = stream->id;
    return cudaSuccess;
}

cudaError_t cudaLaunchHostFunc(cudaStream_t stream, cudaHostFn_t function, void *data) {
    SIM_CALL();
    SIM_TRY(sim_open_stream(&stream));
    sim_submit(stream, (sim_work){.kind = WORK_HOST_CALL, .call = {function, data}});
    return cudaSuccess;
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t *event, unsigned flags) {
    SIM_CALL();
    *event = sim_allocate(sizeof **event);
    (*event)->timed = !(flags & cudaEventDisableTiming);
    (*event)->device = sim_current_device;
    (*event)->next = events;
    events = *event;
    sim.census.events++;
    return cudaSuccess;
}

cudaError_t cudaEventCreate(cudaEvent_t *event) {
    return cudaEventCreateWithFlags(event, cudaEventDefault);
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
    SIM_LOCK();
    SIM_REQUIRE(event, cudaErrorInvalidResourceHandle);
    SIM_UNLINK(events, event);
    free(event);
    sim.census.events--;
    return cudaSuccess;
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
    SIM_CALL();
    SIM_TRY(sim_open_stream(&stream));
    SIM_REQUIRE(event && event->device == stream->device, cudaErrorInvalidResourceHandle);
    event->recorded = true;
    event->capture_id = stream->capture ? stream->capture->id : 0;
    event->id = sim_submit(stream, (sim_work){.kind = WORK_MARK});
    return cudaSuccess;
}

/* The capture that the event was recorded in, if that is still under way. */
static cudaGraph_t capture_of(cudaEvent_t event) {
    for (cudaStream_t each = sim_streams; each; each = each->next)
        if (each->capture && each->capture->id == event->capture_id)
            return each->capture;
    return NULL;
}

static cudaError_t check_waitable(cudaEvent_t event) {
    SIM_REQUIRE(event, cudaErrorInvalidResourceHandle);
    if (capture_of(event))
        return sim_spoil(capture_of(event), cudaErrorCapturedEvent);
    SIM_REQUIRE(!event->capture_id, cudaErrorInvalidValue);
    return sim_unsafe_call();
}

cudaError_t cudaEventSynchronize(cudaEvent_t event) {
    SIM_CALL();
    SIM_TRY(check_waitable(event));
    sim_wait(event->id);
    return cudaSuccess;
}

cudaError_t cudaEventQuery(cudaEvent_t event) {
    SIM_CALL();
    SIM_TRY(check_waitable(event));
    return sim_poll(event->id) ? cudaSuccess : cudaErrorNotReady;
}

/* The simulator is never timed, so no time passes. */
cudaError_t cudaEventElapsedTime(float *milliseconds, cudaEvent_t start, cudaEvent_t stop) {
    SIM_CALL();
    SIM_REQUIRE(start && stop && start->timed && stop->timed && start->recorded && stop->recorded,
                cudaErrorInvalidResourceHandle);
    *milliseconds = 0;
    return sim_is_done(start->id) && sim_is_done(stop->id) ? cudaSuccess : cudaErrorNotReady;
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned flags) {
    SIM_CALL();
    SIM_TRY(sim_open_stream(&stream));
    SIM_REQUIRE(event, cudaErrorInvalidResourceHandle);
    cudaGraph_t capture = capture_of(event);
    SIM_REQUIRE(flags == 0 && (capture || !event->capture_id), cudaErrorInvalidValue);
    if (capture && stream->legacy)
        return sim_spoil(capture, cudaErrorStreamCaptureImplicit);
    if (stream->capture && event->recorded && stream->capture != capture)
        return sim_spoil(stream->capture,
                         capture ? cudaErrorStreamCaptureMerge : cudaErrorStreamCaptureIsolation);
    if (capture && !stream->capture) {
        stream->capture = capture;
        stream->last_node = 0;
    }
    sim_work wait = {.kind = WORK_MARK};
    sim_order_after(&wait, event->id);
    sim_submit(stream, wait);
    return cudaSuccess;
}
