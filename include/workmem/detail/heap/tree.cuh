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
#include "metadata.h"

struct wmi_tree {
    wmi_u32 *words;
    wmi_u32 bits;
};

WMI_DEVICE wmi_u32 *wmi_tree_word(wmi_tree tree, wmi_u32 shift, wmi_u32 member) {
    return tree.words + wmi_tree_node(tree.bits, shift, member);
}

/* Sets the member's bit on the level `shift` and above. A bit that was set already ends the climb:
 * whoever set it climbs on, and whoever clears it looks below once more. */
WMI_DEVICE void wmi_tree_add(wmi_tree tree, wmi_u32 member, wmi_u32 shift = 0) {
    WMI_NO_UNROLL
    for (; shift < tree.bits; shift += 5) {
        const wmi_u32 bit = 1u << (member >> shift) % 32;
        if (atomicOr(wmi_tree_word(tree, shift, member), bit) & bit)
            return;
    }
}

/* For a member that nobody can be adding. */
WMI_DEVICE void wmi_tree_remove(wmi_tree tree, wmi_u32 member) {
    wmi_red_and(wmi_tree_word(tree, 0, member), ~(1u << member % 32));
}

/* Clears a bit that seems to stand for nothing, and sets it again if `stands_for` says otherwise
 * of `thing`, the word below it. */
template <typename Test>
WMI_DEVICE void wmi_tree_prune(wmi_tree tree, wmi_u32 member, wmi_u32 shift, wmi_u32 *thing,
                               Test stands_for) {
    const wmi_u32 bit = 1u << (member >> shift) % 32;
    if (atomicAnd(wmi_tree_word(tree, shift, member), ~bit) & bit &&
        stands_for(wmi_load_by_update(thing)))
        wmi_tree_add(tree, member, shift);
}

/* A member at random, or WMI_NONE if there is none or a `hasty` search meets a dead end. It ends
 * because each dead end clears a bit, which only a new member can set again. */
WMI_DEVICE wmi_u32 wmi_tree_pick(wmi_tree tree, bool hasty = false) {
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
        wmi_tree_prune(tree, member, shift + 5, wmi_tree_word(tree, shift, member),
                       [](wmi_u32 bits) { return bits != 0; });
        if (hasty)
            return WMI_NONE;
        member = 0;
        shift = root;
    }
}

#endif
