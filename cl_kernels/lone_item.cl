// Follows the prelude in every kernel whose groups have one work-item, and LONE_ITEM then opens its body.
//
// In such a group PoCL 7 can run the code between two barriers twice. So ours are removed, and the body is guarded by
// the item's id: without that guard, PoCL adds barriers of its own to loops that all items run alike.

#undef barrier
#define barrier(fences)
#define LONE_ITEM if (get_local_id(0)) return;
