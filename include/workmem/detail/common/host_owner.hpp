/* What the owners in workmem.hpp share. */
#ifndef WORKMEM_DETAIL_COMMON_HOST_OWNER_HPP
#define WORKMEM_DETAIL_COMMON_HOST_OWNER_HPP

#include "../../status.h"

#include <memory>

/* For a body that depends on its file's options, as WM_CHECKED and the default stream rename calls.
 * The linker would otherwise keep one file's copy for all. */
#define WMI_INLINE __attribute__((always_inline)) inline

template <class Object, wm_status (*Destroy)(Object *)>
class wmi_owner {
  public:
    Object *get() const {
        return wmi_object.get();
    }
    operator Object *() const & {
        return get();
    }
    operator Object *() const && = delete; /* it would be destroyed before its use */
    Object *release() {
        return wmi_object.release();
    }

  protected:
    struct destroyer {
        void operator()(Object *ended) const {
            Destroy(ended);
        }
    };
    std::unique_ptr<Object, destroyer> wmi_object;

    template <class Create, class... Arguments>
    wm_status wmi_create(Create create, Arguments... arguments) {
        Object *made = nullptr;
        const wm_status status = create(&made, arguments...);
        wmi_object.reset(made);
        return status;
    }
};

#endif
