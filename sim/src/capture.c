/* Stream capture, and what it forbids. */
#include "queue.h"

static _Thread_local enum cudaStreamCaptureMode thread_mode;

cudaError_t sim_spoil(cudaGraph_t capture, cudaError_t error) {
    capture->spoiled = true;
    return sim_error(error);
}

cudaError_t sim_unsafe_call(void) {
    if (thread_mode == cudaStreamCaptureModeRelaxed)
        return cudaSuccess;
    for (cudaStream_t each = sim_streams; each; each = each->next) {
        cudaGraph_t capture = each->capture;
        if (!capture || capture->mode == cudaStreamCaptureModeRelaxed)
            continue;
        if (pthread_equal(capture->thread, pthread_self()) ||
            (thread_mode == cudaStreamCaptureModeGlobal && capture->mode == thread_mode))
            return sim_spoil(capture, cudaErrorStreamCaptureUnsupported);
    }
    return cudaSuccess;
}

cudaError_t cudaThreadExchangeStreamCaptureMode(enum cudaStreamCaptureMode *mode) {
    const enum cudaStreamCaptureMode previous = thread_mode;
    thread_mode = *mode;
    *mode = previous;
    return cudaSuccess;
}

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, enum cudaStreamCaptureMode mode) {
    static unsigned long long last_id;
    SIM_CALL();
    SIM_TRY(sim_find_stream(&stream));
    SIM_REQUIRE(!stream->legacy, cudaErrorStreamCaptureUnsupported);
    SIM_REQUIRE(!stream->capture, cudaErrorIllegalState);
    stream->capture = sim_allocate(sizeof *stream->capture);
    *stream->capture = (struct CUgraph_st){
        .id = ++last_id, .references = 1, .origin = stream, .mode = mode, .thread = pthread_self()};
    stream->last_node = 0;
    sim.census.graphs++;
    return cudaSuccess;
}

/* Whether the origin stream has come to wait for all the work that was captured. */
static bool is_joined(cudaGraph_t graph) {
    bool *awaited = sim_allocate(graph->node_count + 1), joined = true;
    awaited[graph->origin->last_node] = true;
    for (size_t id = graph->node_count; id > 0; id--) {
        const sim_work *node = &graph->nodes[id - 1];
        joined &= awaited[id] || node->kind == WORK_MARK;
        for (size_t i = 0; awaited[id] && i < node->after_count; i++)
            awaited[node->after[i]] = true;
    }
    free(awaited);
    return joined;
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t *graph) {
    SIM_LOCK();
    SIM_TRY(sim_find_stream(&stream));
    cudaGraph_t capture = stream->capture;
    *graph = NULL;
    SIM_REQUIRE(capture, cudaErrorIllegalState);
    if (capture->origin != stream)
        return sim_spoil(capture, cudaErrorStreamCaptureUnmatched);
    SIM_REQUIRE(capture->mode == cudaStreamCaptureModeRelaxed ||
                    pthread_equal(capture->thread, pthread_self()),
                cudaErrorStreamCaptureWrongThread);
    for (cudaStream_t each = sim_streams; each; each = each->next)
        if (each->capture == capture)
            each->capture = NULL;
    if (!capture->spoiled && is_joined(capture)) {
        *graph = capture;
        return cudaSuccess;
    }
    const bool spoiled = capture->spoiled;
    cudaGraphDestroy(capture);
    return sim_error(spoiled ? cudaErrorStreamCaptureInvalidated : cudaErrorStreamCaptureUnjoined);
}

cudaError_t cudaStreamIsCapturing(cudaStream_t stream, enum cudaStreamCaptureStatus *status) {
    SIM_CALL();
    SIM_TRY(sim_find_stream(&stream));
    SIM_REQUIRE(!sim_coupled_capture(stream), cudaErrorStreamCaptureImplicit);
    *status = !stream->capture           ? cudaStreamCaptureStatusNone
              : stream->capture->spoiled ? cudaStreamCaptureStatusInvalidated
                                         : cudaStreamCaptureStatusActive;
    return cudaSuccess;
}

cudaError_t cudaStreamGetCaptureInfo(cudaStream_t stream, enum cudaStreamCaptureStatus *status,
                                     unsigned long long *id, cudaGraph_t *graph,
                                     const cudaGraphNode_t **dependencies, const void **edges,
                                     size_t *dependency_count) {
    SIM_CALL();
    SIM_REQUIRE(!dependencies && !edges && !dependency_count, cudaErrorNotSupported);
    SIM_TRY(sim_find_stream(&stream));
    SIM_TRY(cudaStreamIsCapturing(stream, status));
    if (id && stream->capture)
        *id = stream->capture->id;
    if (graph)
        *graph = stream->capture;
    return cudaSuccess;
}

/* During a capture nodes move as the graph grows, so a handle holds the capture's id and the node's
 * number. Events' marks count as nodes, so a stream depends on one node at most. */
static CUgraphNode handle_of(cudaGraph_t capture, sim_work_id node) {
    return (CUgraphNode)(uintptr_t)(capture->id << 32 | node);
}

CUresult cuStreamGetCaptureInfo(CUstream stream, CUstreamCaptureStatus *status, cuuint64_t *id,
                                CUgraph *graph, const CUgraphNode **last, size_t *count) {
    SIM_LOCK();
    if (id || graph || sim_find_stream(&stream) != cudaSuccess || !stream->capture)
        return CUDA_ERROR_NOT_SUPPORTED;
    *status = (CUstreamCaptureStatus)cudaStreamCaptureStatusActive;
    stream->last_handle = handle_of(stream->capture, stream->last_node);
    *last = &stream->last_handle;
    *count = stream->last_node != 0;
    return CUDA_SUCCESS;
}

CUresult cuGraphNodeGetDependentNodes(CUgraphNode node, CUgraphNode *after, size_t *count) {
    SIM_LOCK();
    cudaStream_t each = sim_streams;
    while (each && !(each->capture && each->capture->id == (uintptr_t)node >> 32))
        each = each->next;
    if (!each)
        return CUDA_ERROR_INVALID_VALUE;
    const size_t room = *count;
    *count = 0;
    for (size_t i = 0; i < each->capture->node_count; i++)
        for (size_t k = 0; k < each->capture->nodes[i].after_count; k++)
            if (handle_of(each->capture, each->capture->nodes[i].after[k]) == node && *count < room)
                after[(*count)++] = handle_of(each->capture, i + 1);
    return CUDA_SUCCESS;
}

cudaError_t cudaStreamUpdateCaptureDependencies(cudaStream_t stream, cudaGraphNode_t *nodes,
                                                const void *edges, size_t count, unsigned flags) {
    SIM_CALL();
    SIM_TRY(sim_find_stream(&stream));
    SIM_REQUIRE(stream->capture && !edges, cudaErrorIllegalState);
    sim_work join = {.kind = WORK_MARK};
    if (flags == cudaStreamSetCaptureDependencies)
        stream->last_node = 0;
    for (size_t i = 0; i < count; i++)
        sim_order_after(&join, (uint32_t)(uintptr_t)nodes[i]);
    if (count > 0)
        sim_submit(stream, join);
    return cudaSuccess;
}
