/* Hides the simulator from ThreadSanitizer, which then judges the host library alone.
 *
 * Every simulated call takes one lock. If ThreadSanitizer saw it, any two accesses with CUDA calls
 * between them would count as ordered, which CUDA does not promise, and few races would be found.
 * The simulator and the kernels are not instrumented, so their fibers need no annotation. */
#ifndef WORKMEM_SIM_TSAN_H
#define WORKMEM_SIM_TSAN_H

/* Weak: these are null unless the program is linked with ThreadSanitizer. */
typedef void tsan_annotation(const char *file, int line);
__attribute__((weak)) tsan_annotation AnnotateIgnoreSyncBegin, AnnotateIgnoreSyncEnd,
    AnnotateIgnoreWritesBegin, AnnotateIgnoreWritesEnd; /* "writes" covers reads too */

#define SIM_TSAN(annotation)                                                                       \
    (Annotate##annotation ? Annotate##annotation(__FILE__, __LINE__) : (void)0)

#endif
