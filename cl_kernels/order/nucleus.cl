// The weight that top-p keeps at least, of a `total` that is at most 2^60.

FUNCTION longv nucleus_weight(longv total, float top_p) {
    return max(mul_hi(total * 4, (longv)(long)(top_p * 0x1p62f)), (longv)1);
}
