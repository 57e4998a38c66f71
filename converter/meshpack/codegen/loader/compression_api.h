// Files written with --compress. Define MPK_WITH_MESHOPTIMIZER, and link meshoptimizer 0.23 or later.
// Both functions also accept an uncompressed file, whose decoded form is a copy.
#ifdef MPK_WITH_MESHOPTIMIZER
// Validates everything but the streams' contents. Sets `decoded_size`, which is 0 on error.
static inline mpk_error mpk_get_decoded_size(const void *bytes, size_t size, size_t *decoded_size);
// Writes an ordinary .mpk file, for mpk_open, to `output`: 8-byte aligned, of exactly the decoded size, and not
// overlapping `bytes`. Allocates nothing, and uses about 80 kB of stack.
static inline mpk_error mpk_decode(void *output, size_t output_size, const void *bytes, size_t size);
#endif
