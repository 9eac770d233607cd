// Follows the prelude in every kernel whose groups have one work-item, and LONE_ITEM then opens its body.
//
// In such a group PoCL 7 can run the code between two barriers twice, and it puts barriers of its own into any loop
// that it proves all items to run alike. After a test of the item's number it proves that of none.

#undef barrier
#define barrier(fences)
#define LONE_ITEM if (get_local_id(0)) return;
