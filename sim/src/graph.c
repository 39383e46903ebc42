/* Graphs. A captured graph never changes, so an executable and its launches only refer to it. */
#include "queue.h"

struct CUgraphExec_st {
    cudaGraph_t graph;
    sim_work_id last_launch;
    unsigned first_grid_id;
};

struct CUuserObject_st {
    unsigned references;
    cudaHostFn_t destroy;
    void *data;
};

sim_work_id sim_add_node(cudaGraph_t graph, sim_work work) {
    graph->nodes = sim_resize(graph->nodes, (graph->node_count + 1) * sizeof work);
    graph->nodes[graph->node_count] = work;
    return ++graph->node_count;
}

void sim_release_with_graph(cudaGraph_t graph, cudaHostFn_t release, void *data) {
    cudaUserObject_t object = sim_allocate(sizeof *object);
    *object = (struct CUuserObject_st){1, release, data};
    graph->objects =
        sim_resize(graph->objects, (graph->object_count + 1) * sizeof(cudaUserObject_t));
    graph->objects[graph->object_count++] = object;
}

static void release_graph(void *held) {
    cudaGraph_t graph = held;
    if (--graph->references > 0)
        return;
    for (size_t i = 0; i < graph->node_count; i++)
        sim_discard(&graph->nodes[i]);
    for (size_t i = 0; i < graph->object_count; i++)
        cudaUserObjectRelease(graph->objects[i], 1);
    free(graph->nodes);
    free(graph->objects);
    free(graph);
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
    SIM_LOCK();
    SIM_REQUIRE(graph, cudaErrorInvalidValue);
    release_graph(graph);
    sim.census.graphs--;
    return cudaSuccess;
}

cudaError_t cudaGraphInstantiate(cudaGraphExec_t *executable, cudaGraph_t graph,
                                 unsigned long long flags) {
    SIM_CALL();
    SIM_REQUIRE(graph && flags == 0, cudaErrorInvalidValue);
    *executable = sim_allocate(sizeof **executable);
    (*executable)->graph = graph;
    (*executable)->first_grid_id = sim.grids + 1;
    sim.grids += graph->node_count;
    graph->references++;
    sim.census.graphs++;
    return cudaSuccess;
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t executable) {
    SIM_LOCK();
    SIM_REQUIRE(executable, cudaErrorInvalidValue);
    cudaGraphDestroy(executable->graph);
    free(executable);
    return cudaSuccess;
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t executable, cudaStream_t stream) {
    SIM_CALL();
    SIM_REQUIRE(executable, cudaErrorInvalidValue);
    SIM_TRY(sim_open_stream(&stream));
    if (stream->capture)
        return sim_spoil(stream->capture, cudaErrorStreamCaptureUnsupported);
    cudaGraph_t graph = executable->graph;
    sim_work begin = {.kind = WORK_MARK},
             end = {.kind = WORK_RELEASE, .call = {release_graph, graph}};
    sim_order_after(&begin, executable->last_launch);
    /* Ids are consecutive, so node n becomes `first` + n. */
    const sim_work_id first = sim_submit(stream, begin);
    for (const sim_work *node = graph->nodes; node < graph->nodes + graph->node_count; node++) {
        sim_work copy = *node;
        copy.owned = copy.after = NULL;
        copy.after_count = 0;
        if (copy.kind == WORK_KERNEL)
            copy.launch.grid_id = executable->first_grid_id + (unsigned)(node - graph->nodes);
        sim_order_after(&copy, first);
        for (size_t i = 0; i < node->after_count; i++)
            sim_order_after(&copy, first + node->after[i]);
        sim_order_after(&end, sim_enqueue(copy, stream->device));
    }
    graph->references++;
    executable->last_launch = sim_submit(stream, end);
    return cudaSuccess;
}

cudaError_t cudaGraphGetNodes(cudaGraph_t graph, cudaGraphNode_t *nodes, size_t *count) {
    SIM_CALL();
    size_t found = 0;
    for (size_t i = 0; i < graph->node_count && (!nodes || found < *count); i++) {
        if (graph->nodes[i].kind == WORK_MARK)
            continue;
        if (nodes)
            nodes[found] = (cudaGraphNode_t)&graph->nodes[i];
        found++;
    }
    *count = found;
    return cudaSuccess;
}

cudaError_t cudaUserObjectCreate(cudaUserObject_t *object, void *data, cudaHostFn_t destroy,
                                 unsigned references, unsigned flags) {
    SIM_CALL();
    SIM_REQUIRE(destroy && references && flags == cudaUserObjectNoDestructorSync,
                cudaErrorInvalidValue);
    *object = sim_allocate(sizeof **object);
    **object = (struct CUuserObject_st){references, destroy, data};
    return cudaSuccess;
}

cudaError_t cudaUserObjectRelease(cudaUserObject_t object, unsigned count) {
    SIM_LOCK();
    SIM_REQUIRE(object && count <= object->references, cudaErrorInvalidValue);
    object->references -= count;
    if (object->references == 0) {
        object->destroy(object->data);
        free(object);
    }
    return cudaSuccess;
}

cudaError_t cudaGraphRetainUserObject(cudaGraph_t graph, cudaUserObject_t object, unsigned count,
                                      unsigned flags) {
    SIM_CALL();
    SIM_REQUIRE(graph && object && count, cudaErrorInvalidValue);
    if (flags != cudaGraphUserObjectMove)
        object->references += count;
    graph->objects =
        sim_resize(graph->objects, (graph->object_count + count) * sizeof(cudaUserObject_t));
    for (unsigned i = 0; i < count; i++)
        graph->objects[graph->object_count++] = object;
    return cudaSuccess;
}
