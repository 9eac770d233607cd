// The lanes of a vector of any WIDTH: LANE_NUMBERS is 0, 1, 2 and so on, and FIRST_LANE takes lane 0.

#if WIDTH == 1
#define LANE_NUMBERS 0
#elif WIDTH == 2
#define LANE_NUMBERS (int2)(0, 1)
#elif WIDTH == 4
#define LANE_NUMBERS (int4)(0, 1, 2, 3)
#elif WIDTH == 8
#define LANE_NUMBERS (int8)(0, 1, 2, 3, 4, 5, 6, 7)
#else
#define LANE_NUMBERS (int16)(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15)
#endif

#if WIDTH == 1
#define FIRST_LANE(vector) (vector)
#else
#define FIRST_LANE(vector) (vector).s0
#endif

#define intv VECTOR(int, WIDTH)
#define longv VECTOR(long, WIDTH)

// What comparing two `realv`s gives, and what chooses between two.
#if REAL_IS_DOUBLE && WIDTH > 1
#define mask_lane long
#else
#define mask_lane int
#endif
#define maskv VECTOR(mask_lane, WIDTH)
