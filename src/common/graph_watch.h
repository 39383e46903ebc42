/* Tells when a graph is gone, with its clones, its executable graphs and their launches. */
#ifndef WORKMEM_SRC_COMMON_GRAPH_WATCH_H
#define WORKMEM_SRC_COMMON_GRAPH_WATCH_H

#include <workmem/status.h>

typedef struct wmi_graph_watch wmi_graph_watch;

/* Watches the graph that `stream` is being captured into, until wmi_graph_watch_end. Gives NULL if
 * the stream is not being captured. */
wm_status wmi_graph_watch_begin(const char *call, cudaStream_t stream, wmi_graph_watch **watch);

/* CUDA reports this from a thread of its own, so it can lag behind the destroy call. */
bool wmi_graph_is_gone(const wmi_graph_watch *watch);

/* Accepts NULL, and a graph that still exists. */
void wmi_graph_watch_end(wmi_graph_watch *watch);

#endif
