/* The end of an exported DLPack tensor. It cannot be a ctypes callback, since it runs on any
 * thread, with an exception pending, and after Python has shut down. */
#include <workmem/status.h>

/* From Python's stable ABI, which the interpreter that loads this library provides. */
#define FROM_PYTHON extern __attribute__((weak, visibility("default")))
FROM_PYTHON int Py_IsInitialized(void);
FROM_PYTHON int PyGILState_Ensure(void);
FROM_PYTHON void PyGILState_Release(int state);
FROM_PYTHON void Py_DecRef(void *object);
FROM_PYTHON int PyCapsule_IsValid(void *capsule, const char *name);
FROM_PYTHON void *PyCapsule_GetPointer(void *capsule, const char *name);

typedef struct managed_tensor {
    uint64_t tensor[6]; /* a DLTensor */
    void *owner;        /* a reference to the Python object that holds this struct */
} managed_tensor;

WMI_API const char wmi_py_capsule_name[] = "dltensor";

WMI_API void wmi_py_delete_tensor(managed_tensor *managed) {
    if (!Py_IsInitialized())
        return;
    const int state = PyGILState_Ensure();
    Py_DecRef(managed->owner);
    PyGILState_Release(state);
}

/* A consumer renames the capsule, and then owns the tensor. */
WMI_API void wmi_py_delete_capsule(void *capsule) {
    if (PyCapsule_IsValid(capsule, wmi_py_capsule_name))
        wmi_py_delete_tensor(PyCapsule_GetPointer(capsule, wmi_py_capsule_name));
}
