/* Common mistakes in a kernel's signature. Each assertion is in a class of its own, so that it
 * fires once, however many instances of the kernel have the mistake. */
#ifndef WORKMEM_DETAIL_WORKSPACE_MISTAKES_CUH
#define WORKMEM_DETAIL_WORKSPACE_MISTAKES_CUH

template <bool Holds>
struct wmi_space_is_first {
    static_assert(Holds, "the space must be the kernel's first template parameter and its first "
                         "parameter, and no other may depend on it: template <class Space, ...> "
                         "__global__ void name(Space space, ...)");
};

template <bool Holds>
struct wmi_space_is_mutable {
    static_assert(Holds, "WM_ENTER changes the space: take it by value, and not const or "
                         "__grid_constant__");
};

#endif
