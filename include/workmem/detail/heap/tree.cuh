/* A set that is exact when no call is in flight, and quick to find empty (layout: metadata.h).
 * Upper bits are set on the way up, and cleared only by a search that finds nothing below them.
 *
 * It needs no fence. An adder changes a thing and then sets its bit; a remover clears the bit and
 * then looks at the thing again. All four steps are read-modify-writes, and each second step
 * depends on the first one's answer. For the remover to clear the new bit and yet miss the change
 * would take a cycle of answers and dependencies, which PTX's no-thin-air axiom rules out. */
#ifndef WORKMEM_DETAIL_HEAP_TREE_CUH
#define WORKMEM_DETAIL_HEAP_TREE_CUH

#include "../common/lanes.cuh"
#include "../common/retry.cuh"
#include "metadata.h"

/* Its words lie a stride apart, since the trees of all classes are interleaved. */
struct wmi_tree {
    wmi_u32 *nodes, *leaves;
    wmi_u32 node_stride, leaf_stride;
    wmi_u32 bits; /* from 6 to 25 */
};

WMI_DEVICE wmi_u32 *wmi_tree_word(wmi_tree tree, wmi_u32 shift, wmi_u32 member) {
    return shift == 0 ? tree.leaves + member / 32 * tree.leaf_stride
                      : tree.nodes + wmi_tree_node(tree.bits, shift, member) * tree.node_stride;
}

/* Sets the member's bit on one level, and says whether to go on up. A bit that was set already ends
 * the climb: whoever set it climbs on, and whoever clears it looks below once more. */
WMI_DEVICE bool wmi_tree_climb(wmi_tree tree, wmi_u32 member, wmi_u32 shift) {
    const wmi_u32 bit = 1u << (member >> shift) % 32;
    return shift < tree.bits && !(atomicOr(wmi_tree_word(tree, shift, member), bit) & bit);
}

WMI_DEVICE void wmi_tree_add(wmi_tree tree, wmi_u32 member) {
    wmi_unrolled<5>([&](wmi_u32 level) { return !wmi_tree_climb(tree, member, level * 5); });
}

/* For a member that nobody can be adding. */
WMI_DEVICE void wmi_tree_remove(wmi_tree tree, wmi_u32 member) {
    wmi_red_and(wmi_tree_word(tree, 0, member), ~(1u << member % 32));
}

/* Clears a bit that seems to stand for nothing, and sets it again if `still_there()` then says
 * otherwise, which it must learn by a read-modify-write. */
template <typename Test>
WMI_DEVICE void wmi_tree_prune(wmi_tree tree, wmi_u32 member, wmi_u32 shift, Test still_there) {
    const wmi_u32 bit = 1u << (member >> shift) % 32;
    if (!(atomicAnd(wmi_tree_word(tree, shift, member), ~bit) & bit) || !still_there())
        return;
    WMI_NO_UNROLL
    while (wmi_tree_climb(tree, member, shift)) /* it ends at the root */
        shift += 5;
}

/* A member at random, or WMI_NONE if there is none. It ends because each dead end clears a bit,
 * which only a new member can set again. */
WMI_DEVICE wmi_u32 wmi_tree_pick(wmi_tree tree) {
    const wmi_u32 root = (tree.bits - 1) / 5 * 5;
    wmi_u32 member = 0;
    for (wmi_u32 shift = root;;) {
        const wmi_u32 word = wmi_load(wmi_tree_word(tree, shift, member));
        if (word) {
            member |= wmi_bit_after(word, wmi_random()) << shift;
            if (shift == 0)
                return member;
            shift -= 5;
            continue;
        }
        if (shift == root)
            return WMI_NONE;
        wmi_tree_prune(tree, member, shift + 5,
                       [&] { return wmi_load_by_update(wmi_tree_word(tree, shift, member)) != 0; });
        member = 0;
        shift = root;
    }
}

#endif
