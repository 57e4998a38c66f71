// ---- Morph targets ----

// Adds the weighted targets to `deltas`, or zeroes the elements that they move if `should_clear` is nonzero.
static inline void mpki_update_deltas(const mpk_file *file, const float *morph_weights, int should_clear,
                                      mpk_delta *deltas) {
    const int is_sparse = file->sparse_morph_count != 0;
    for (size_t mesh_index = 0, morph = 0; morph < file->morph_count; mesh_index++) {
        const mpk_mesh *mesh = &file->meshes[mesh_index];
        for (; morph - mesh->first_morph < mesh->morph_count; morph++) {
            const float weight = morph_weights[morph];
            const size_t first = file->morphs[morph].first_delta;
            const size_t count = weight == 0 ? 0 : is_sparse ? file->sparse_counts[morph] : mesh->vertex_count;
            for (size_t i = 0; i < count; i++) {
                const mpk_delta *source = &file->deltas[first + i];
                mpk_delta *sum = &deltas[mesh->first_vertex + (is_sparse ? file->delta_vertices[first + i] : i)];
                for (int axis = 0; axis < 3; axis++) {
                    sum->position[axis] = should_clear ? 0 : sum->position[axis] + weight * source->position[axis];
                    sum->normal[axis] = should_clear ? 0 : sum->normal[axis] + weight * source->normal[axis];
                }
            }
        }
    }
}

static inline void mpk_apply_morphs(const mpk_file *file, const float *morph_weights, mpk_delta *deltas) {
    mpki_update_deltas(file, morph_weights, 0, deltas);
}

static inline void mpk_clear_morphs(const mpk_file *file, const float *morph_weights, mpk_delta *deltas) {
    mpki_update_deltas(file, morph_weights, 1, deltas);
}
