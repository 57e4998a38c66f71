// ---- Levels of detail and meshlets ----

// Lambert's continued fraction, for angles from 0 to pi / 2. It avoids a dependency on the math library.
static inline double mpki_compute_tangent(double angle) {
    double denominator = 19;
    for (int term = 17; term > 0; term -= 2) denominator = term - angle * angle / denominator;
    return angle / denominator;
}

// Gershgorin's bound on the largest eigenvalue of transpose(M) * M. It is exact unless M has shear.
static inline double mpki_compute_max_squared_scale(const mpk_affine *matrix) {
    double maximum = 0;
    for (int i = 0; i < 3; i++) {
        double sum = 0;
        for (int j = 0; j < 3; j++) {
            double product = 0;
            for (int row = 0; row < 3; row++) product += (double)matrix->rows[row][i] * (double)matrix->rows[row][j];
            sum += product < 0 ? -product : product;
        }
        if (sum > maximum) maximum = sum;
    }
    return maximum;
}

static inline const mpk_lod *mpk_get_lod(const mpk_file *file, uint32_t mesh, uint32_t level) {
    if (mesh >= file->mesh_lod_count || !level || level > file->mesh_lods[mesh].lod_count) return NULL;
    return &file->lods[file->mesh_lods[mesh].first_lod + level - 1];
}

static inline uint32_t mpk_select_lod(const mpk_file *file, uint32_t mesh, const mpk_affine *matrix, float distance,
                                      float vertical_fov, float viewport_height, float max_pixels) {
    const double squared_scale = matrix ? mpki_compute_max_squared_scale(matrix) : 1;
    const mpk_lod *next;
    double max_error;
    uint32_t level = 0;
    if (!(distance > 0 && vertical_fov > 0 && vertical_fov < 3.1415f && viewport_height > 0 && max_pixels >= 0))
        return 0;
    max_error = 2 * (double)distance * mpki_compute_tangent((double)vertical_fov / 2) * (double)max_pixels /
                (double)viewport_height;
    while ((next = mpk_get_lod(file, mesh, level + 1)) != NULL &&
           (double)next->error * (double)next->error * squared_scale <= max_error * max_error)
        level++;
    return level;
}

static inline const mpk_meshlet_range *mpk_get_meshlet_range(const mpk_file *file, const mpk_draw *draw) {
    const size_t base_index = (size_t)((uintptr_t)draw - (uintptr_t)file->draws) / sizeof *draw;
    if (!file->meshlet_range_count) return NULL;
    if (base_index < file->draw_count) return &file->meshlet_ranges[base_index];
    return &file->meshlet_ranges[file->draw_count + (size_t)(draw - file->lod_draws)];
}

static inline int mpk_is_meshlet_backfacing(const mpk_meshlet *meshlet, const float eye[3]) {
    const double cutoff = (double)meshlet->cone_cutoff;
    double projection = -(double)meshlet->radius, squared_distance = 0;
    for (int axis = 0; axis < 3; axis++) {
        const double offset = (double)meshlet->center[axis] - (double)eye[axis];
        projection += offset * (double)meshlet->cone_axis[axis];
        squared_distance += offset * offset;
    }
    return projection > 0 && projection * projection > cutoff * cutoff * squared_distance;
}
