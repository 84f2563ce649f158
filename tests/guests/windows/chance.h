/* Seeded numbers that are the same for every CPU and system. */
static unsigned long long chance_state = 88172645463325252;

static unsigned long long any_bits(void) {
    chance_state ^= chance_state << 13, chance_state ^= chance_state >> 7;
    return chance_state ^= chance_state << 17;
}

static int below(int limit) { return (any_bits() >> 20) % limit; }

#define ONE_OF(list) (list)[below(sizeof(list) / sizeof *(list))]
