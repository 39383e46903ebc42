/* How WM_PER_BLOCK and its kin turn a type and one to three extents into a wm_array. */
#ifndef WORKMEM_DETAIL_WORKSPACE_ARRAY_H
#define WORKMEM_DETAIL_WORKSPACE_ARRAY_H

#include "../common/base.h"

/* The kinds of element that can be told apart at equal size. */
#define WMI_KINDS(X)                                                                               \
    X(float, 'f')                                                                                  \
    X(double, 'f')                                                                                 \
    X(signed char, 'i')                                                                            \
    X(short, 'i')                                                                                  \
    X(int, 'i')                                                                                    \
    X(long, 'i')                                                                                   \
    X(long long, 'i')                                                                              \
    X(unsigned char, 'u')                                                                          \
    X(unsigned short, 'u')                                                                         \
    X(unsigned, 'u')                                                                               \
    X(unsigned long, 'u')                                                                          \
    X(unsigned long long, 'u')

/* NOLINTBEGIN(bugprone-macro-parentheses): a type cannot be parenthesised */
#ifdef __cplusplus
template <class T>
struct wmi_kind_of {
    static constexpr int value = 0;
};
#define WMI_KIND_CASE(type, kind)                                                                  \
    template <>                                                                                    \
    struct wmi_kind_of<const volatile type> {                                                      \
        static constexpr int value = (kind);                                                       \
    };
WMI_KINDS(WMI_KIND_CASE)
template <class T>
constexpr int wmi_kind = wmi_kind_of<const volatile T>::value;
#define WMI_KIND(type) wmi_kind<type>
#define WMI_ALIGNOF alignof
#else
#define WMI_KIND_CASE(type, kind) type * : (kind),
#define WMI_KIND(type) _Generic((type *)0, WMI_KINDS(WMI_KIND_CASE) default : 0)
#define WMI_ALIGNOF _Alignof
#endif
/* NOLINTEND(bugprone-macro-parentheses) */

#define WMI_EXTENTS_1(a) (size_t)(a), 1, 1
#define WMI_EXTENTS_2(a, b) (size_t)(a), (size_t)(b), 1
#define WMI_EXTENTS_3(a, b, c) (size_t)(a), (size_t)(b), (size_t)(c)
#define WMI_FIFTH(a, b, c, d, fifth, ...) fifth
#define WMI_EXTENTS(...)                                                                           \
    WMI_FIFTH(__VA_ARGS__, an_array_has_three_extents_at_most, WMI_EXTENTS_3, WMI_EXTENTS_2,       \
              WMI_EXTENTS_1, ~)                                                                    \
    (__VA_ARGS__)

/* A type, without the parentheses that one with a comma needs around it. Either way WMI_OPEN is
 * left in front of the type, and pasting turns it into a macro that is empty. */
#define WMI_TYPE(type) WMI_DROP_OPEN(WMI_OPEN type)
#define WMI_OPEN(...) WMI_OPEN __VA_ARGS__
#define WMI_DROP_OPEN(...) WMI_PASTE_NO(__VA_ARGS__)
#define WMI_PASTE_NO(...) WMI_NO_##__VA_ARGS__
#define WMI_NO_WMI_OPEN

#define WMI_ARRAY(scope, type, ...)                                                                \
    wmi_array(#type "[" #__VA_ARGS__ "]", scope, sizeof(WMI_TYPE(type)), WMI_KIND(WMI_TYPE(type)), \
              WMI_ALIGNOF(WMI_TYPE(type)), WMI_EXTENTS(__VA_ARGS__))

#endif
