// ---- Clip sampling and joint matrices ----

static inline double mpki_get_duration(const mpk_clip *clip) {
    return (double)(clip->sample_count - 1) / (double)clip->sample_rate;
}

static inline float mpk_clip_duration(const mpk_clip *clip) { return (float)mpki_get_duration(clip); }

// Returns the fractional sample index, clamped to the clip. NaN is treated as 0.
static inline double mpki_get_position(const mpk_clip *clip, double seconds) {
    const double position = seconds * (double)clip->sample_rate, last = (double)(clip->sample_count - 1);
    return position > 0 ? (position < last ? position : last) : 0;
}

// Rounds down, with a tolerance: the rounding of a frame's time must not delay a step by a frame.
static inline uint64_t mpki_snap_position(double position) { return (uint64_t)(position * (1 + 1.0 / 4194304) + 1e-4); }

// Returns how many of the ascending samples[first] to samples[first + count - 1] are at most `sample`.
static inline size_t mpki_count_samples(const uint32_t *samples, size_t first, size_t count, uint64_t sample) {
    size_t low = 0;
    while (low < count) {
        const size_t middle = low + (count - low) / 2;
        if (samples[first + middle] <= sample) low = middle + 1;
        else count = middle;
    }
    return low;
}

// Returns the left limit of the step that ends the interval at `position`, or NULL if there is none.
static inline const float *mpki_find_left_limit(const mpk_file *file, size_t range_index, size_t width,
                                                double position) {
    const uint64_t sample = (uint64_t)position;
    const mpk_step_range *range = file->step_range_count ? &file->step_ranges[range_index] : NULL;
    const size_t step = range ? mpki_count_samples(file->steps, range->first_step, range->step_count, sample) : 0;
    if (!range || step == range->step_count || file->steps[range->first_step + step] != sample + 1) return NULL;
    return file->step_values + range->first_value + step * width;
}

static inline void mpki_interpolate_samples(const float *samples, size_t sample_count, size_t width, double position,
                                            const float *left_limit, float *result) {
    const size_t last = sample_count - 1, sample = (size_t)position < last ? (size_t)position : last;
    const float fraction = (float)(position - (double)sample);
    const float *before = samples + sample * width, *after = sample < last ? before + width : before;
    if (left_limit && sample < last) {
        if (mpki_snap_position(position) > sample) before = after;
        else after = left_limit;
    }
    for (size_t i = 0; i < width; i++) result[i] = before[i] + (after[i] - before[i]) * fraction;
}

static inline void mpki_sample_track(const mpk_file *file, const mpk_track *track, double position, float *result) {
    const size_t width = mpki_get_component_count(track);
    const float *left_limit = mpki_find_left_limit(file, (size_t)(track - file->tracks), width, position);
    mpki_interpolate_samples(file->values + track->first_value, track->sample_count, width, position, left_limit,
                             result);
}

static inline float *mpki_get_joint_property(mpk_transform *transform, uint32_t property) {
    return property == MPK_TRACK_TRANSLATION ? transform->translation
         : property == MPK_TRACK_ROTATION    ? transform->rotation
                                             : transform->scale;
}

static inline void mpk_sample_clip(const mpk_file *file, const mpk_clip *clip, float seconds,
                                   mpk_transform *pose, float *morph_weights) {
    const double position = clip ? mpki_get_position(clip, (double)seconds) : 0;
    for (size_t i = 0; i < file->joint_count; i++) pose[i] = file->joints[i].rest;
    for (size_t i = 0; i < file->morph_count; i++) morph_weights[i] = file->morphs[i].weight;
    for (size_t i = 0; clip && i < clip->track_count; i++) {
        const mpk_track *track = &file->tracks[clip->first_track + i];
        float *result = track->property == MPK_TRACK_WEIGHT
                            ? &morph_weights[track->target]
                            : mpki_get_joint_property(&pose[track->target], track->property);
        mpki_sample_track(file, track, position, result);
    }
}

static inline mpk_affine mpk_compose_matrix(const mpk_transform *local) {
    const float *t = local->translation, *s = local->scale;
    const float x = local->rotation[0], y = local->rotation[1], z = local->rotation[2], w = local->rotation[3];
    // `k` normalizes the quaternion without a square root.
    const float norm_squared = x * x + y * y + z * z + w * w, k = norm_squared > 0 ? 2 / norm_squared : 0;
    const mpk_affine matrix = {{
        {s[0] * (1 - k * (y * y + z * z)), s[1] * k * (x * y - z * w), s[2] * k * (x * z + y * w), t[0]},
        {s[0] * k * (x * y + z * w), s[1] * (1 - k * (x * x + z * z)), s[2] * k * (y * z - x * w), t[1]},
        {s[0] * k * (x * z - y * w), s[1] * k * (y * z + x * w), s[2] * (1 - k * (x * x + y * y)), t[2]},
    }};
    return matrix;
}

static inline mpk_affine mpk_multiply_matrices(const mpk_affine *a, const mpk_affine *b) {
    mpk_affine product;
    for (int i = 0; i < 3; i++) {
        const float *row = a->rows[i];
        for (int j = 0; j < 4; j++)
            product.rows[i][j] = row[0] * b->rows[0][j] + row[1] * b->rows[1][j] + row[2] * b->rows[2][j];
        product.rows[i][3] += row[3];
    }
    return product;
}

static inline void mpk_world_matrices(const mpk_file *file, const mpk_transform *pose, mpk_affine *matrices) {
    for (size_t i = 0; i < file->joint_count; i++) {
        const mpk_affine local = mpk_compose_matrix(&pose[i]);
        const int32_t parent = file->joints[i].parent;
        matrices[i] = parent < 0 ? local : mpk_multiply_matrices(&matrices[parent], &local);
    }
}

static inline void mpk_skin_matrices(const mpk_file *file, const mpk_transform *pose, mpk_affine *matrices) {
    mpk_world_matrices(file, pose, matrices);
    for (size_t i = 0; i < file->joint_count; i++)
        matrices[i] = mpk_multiply_matrices(&matrices[i], &file->joints[i].inverse_bind);
}
