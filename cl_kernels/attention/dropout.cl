// Decides which of attention's weights are dropped, as a pure function of the seed, the query and the key.
//
//     seed --> query salt --+                      Each query and each key has a word, so a weight costs one round
//     query's number -------+--> word --+          of mixing, in whatever order a kernel meets them. Philox would
//                                       +--> bits  cost more than a matrix unit's products do.
//     seed --> key salt ----+--> word --+
//     key's number ---------+
//
// DROPS    whether there is dropout

// The finaliser of Austin Appleby's MurmurHash3: a bijection in which every bit depends on every other.
#define DEFINE_MIX(name, type)                    \
    FUNCTION type name(type bits) {               \
        bits = (bits ^ bits >> 16) * 0x85ebca6bu; \
        bits = (bits ^ bits >> 13) * 0xc2b2ae35u; \
        return bits ^ bits >> 16;                 \
    }
DEFINE_MIX(mixed, uint)

typedef struct {
    uint query_salt, key_salt;
    // A weight is kept if the top 24 of its bits are at least this, and is then multiplied by `gain`.
    uint threshold;
    float gain;
} Dropout;

FUNCTION uint query_salt_of(const ulong seed) { return mixed((uint)seed + mixed((uint)(seed >> 32) + 0x9e3779b9u)); }
FUNCTION uint key_salt_of(const ulong seed) { return mixed(query_salt_of(seed) + (uint)(seed >> 32) + 0x7f4a7c15u); }

#define DROPOUT(chance, seed) \
    {query_salt_of(seed), key_salt_of(seed), (uint)ceil(chance * 0x1p24f), !DROPS ? 1 : chance < 1 ? 1 / (1 - chance) : 0}
