/* Work that has been asked for and not done. Nothing runs until the host waits or asks, and then
 * whatever is free to run does so in a seeded order, so a missing dependency shows. */
#ifndef WORKMEM_SIM_QUEUE_H
#define WORKMEM_SIM_QUEUE_H

#include "threads.h"

#include <cuda.h>
#include <pthread.h>

/* Names a piece of queued work, or a node of one graph. Ids start at 1; 0 is always done. */
typedef uint64_t sim_work_id;

typedef enum sim_work_kind {
    WORK_MARK,    /* only orders other work */
    WORK_RELEASE, /* a call into the simulator itself */
    WORK_KERNEL,
    WORK_COPY,
    WORK_FILL,
    WORK_HOST_CALL
} sim_work_kind;

typedef struct sim_work {
    sim_work_kind kind;
    union {
        sim_launch launch;
        struct {
            char *to;
            const char *from;
            size_t bytes;
            int byte;
        } range;
        struct {
            cudaHostFn_t function;
            void *data;
        } call;
    };
    void *owned; /* freed with the work */
    sim_work_id *after;
    size_t after_count;
} sim_work;

enum { SIM_ALL_DEVICES = -1 };

/* queue.c */
void sim_order_after(sim_work *work, sim_work_id earlier);
void sim_discard(const sim_work *work);
sim_work_id sim_enqueue(sim_work work, int device);
void sim_make_room(void);
bool sim_is_done(sim_work_id id);
bool sim_poll(sim_work_id id); /* lets a little work run first */
void sim_wait(sim_work_id id);
void sim_wait_for_device(int device);

struct CUstream_st {
    struct CUstream_st *next;
    unsigned long long id;
    int device;
    bool legacy, blocking;
    bool had_cooperative_launch;
    sim_work_id last;
    cudaGraph_t capture; /* the graph that its work goes to instead, if any */
    sim_work_id last_node;
    CUgraphNode last_handle; /* of that node, for cuStreamGetCaptureInfo to point at */
};

struct CUgraph_st {
    unsigned long long id;
    unsigned references;
    sim_work *nodes;
    size_t node_count;
    cudaUserObject_t *objects; /* one entry for each reference held */
    size_t object_count;
    cudaStream_t origin; /* from here on: the capture that builds it */
    enum cudaStreamCaptureMode mode;
    pthread_t thread;
    bool spoiled;
};

/* stream.c */
extern cudaStream_t sim_streams;
/* Turns a handle, which may be 0 or another special value, into the stream it names. */
cudaError_t sim_find_stream(cudaStream_t *stream);
/* As sim_find_stream, and refuses a stream that cannot take work because of a capture. */
cudaError_t sim_open_stream(cudaStream_t *stream);
/* A capture that the stream would wait for, being the legacy stream; or NULL. */
cudaGraph_t sim_coupled_capture(cudaStream_t stream);
/* Adds to an opened stream, or to the graph that it is capturing. */
sim_work_id sim_submit(cudaStream_t stream, sim_work work);

/* capture.c */
cudaError_t sim_spoil(cudaGraph_t capture, cudaError_t error);
/* Refuses a call that the capture mode forbids while a capture is under way. */
cudaError_t sim_unsafe_call(void);

CUresult cuStreamGetCaptureInfo(CUstream stream, CUstreamCaptureStatus *status, cuuint64_t *id,
                                CUgraph *graph, const CUgraphNode **last, size_t *count);
CUresult cuGraphNodeGetDependentNodes(CUgraphNode node, CUgraphNode *after, size_t *count);

/* graph.c */
sim_work_id sim_add_node(cudaGraph_t graph, sim_work work);
void sim_release_with_graph(cudaGraph_t graph, cudaHostFn_t release, void *data);

#endif
