// ---- Node lookup, properties and node matrices ----

static inline const mpk_node *mpk_find_node(const mpk_file *file, const char *name) {
    return (const mpk_node *)mpki_find_named_record(file, file->nodes, file->node_count, sizeof(mpk_node), name);
}

static inline const mpk_node *mpk_find_child(const mpk_file *file, const mpk_node *parent, const char *name) {
    if (!parent) return NULL;
    for (const mpk_node *node = parent + 1; node < file->nodes + file->node_count; node++)
        if (node->parent == parent - file->nodes && strcmp(mpk_string(file, node->name), name) == 0) return node;
    return NULL;
}

static inline const mpk_property *mpk_find_property(const mpk_file *file, int32_t group, const char *name, int type) {
    const mpk_property *record = (size_t)group < file->property_count ? &file->properties[group] : NULL;
    for (size_t i = 0; record && record->type == MPK_PROPERTY_GROUP && i < record->value.children.count; i++) {
        const mpk_property *member = &file->properties[record->value.children.first + i];
        if (member->type == (uint32_t)type && strcmp(mpk_string(file, member->name), name) == 0) return member;
    }
    return NULL;
}

static inline int mpk_get_bool(const mpk_file *file, int32_t group, const char *name, int fallback) {
    const mpk_property *member = mpk_find_property(file, group, name, MPK_PROPERTY_BOOL);
    return member ? (int)member->value.boolean : fallback;
}

static inline int64_t mpk_get_int(const mpk_file *file, int32_t group, const char *name, int64_t fallback) {
    const mpk_property *member = mpk_find_property(file, group, name, MPK_PROPERTY_INT);
    return member ? member->value.integer : fallback;
}

static inline double mpk_get_float(const mpk_file *file, int32_t group, const char *name, double fallback) {
    const mpk_property *member = mpk_find_property(file, group, name, MPK_PROPERTY_FLOAT);
    if (member) return member->value.real;
    member = mpk_find_property(file, group, name, MPK_PROPERTY_INT);
    return member ? (double)member->value.integer : fallback;
}

static inline const char *mpk_get_string(const mpk_file *file, int32_t group, const char *name, const char *fallback) {
    const mpk_property *member = mpk_find_property(file, group, name, MPK_PROPERTY_STRING);
    return member ? mpk_string(file, member->value.string) : fallback;
}

static inline const mpk_node *mpk_get_node(const mpk_file *file, int32_t group, const char *name) {
    const mpk_property *member = mpk_find_property(file, group, name, MPK_PROPERTY_NODE);
    return member && member->value.node >= 0 ? &file->nodes[member->value.node] : NULL;
}

static inline int32_t mpk_get_group(const mpk_file *file, int32_t group, const char *name) {
    const mpk_property *member = mpk_find_property(file, group, name, MPK_PROPERTY_GROUP);
    return member ? (int32_t)(member - file->properties) : -1;
}

static inline mpk_affine mpki_sample_node_track(const mpk_file *file, const mpk_node_track *track, double position) {
    const float *translations = file->node_values + track->first_value;
    const float *rotations = translations + (size_t)track->translation_count * 3;
    const float *scales = rotations + (size_t)track->rotation_count * 4;
    const size_t range_index = file->track_count + (size_t)(track - file->node_tracks);
    const float *limits = mpki_find_left_limit(file, range_index, 10, position);
    mpk_transform transform;
    mpk_affine matrix;
    mpki_interpolate_samples(translations, track->translation_count, 3, position, limits, transform.translation);
    mpki_interpolate_samples(rotations, track->rotation_count, 4, position, limits ? limits + 3 : NULL,
                             transform.rotation);
    mpki_interpolate_samples(scales, track->scale_count, 3, position, limits ? limits + 7 : NULL, transform.scale);
    matrix = mpk_compose_matrix(&transform);
    return mpk_multiply_matrices(&track->base_matrix, &matrix);
}

static inline void mpk_sample_nodes(const mpk_file *file, const mpk_clip *clip, float seconds,
                                    mpk_affine *local_matrices) {
    for (size_t i = 0; i < file->node_count; i++) local_matrices[i] = file->nodes[i].matrix;
    for (size_t i = 0; clip && i < file->node_track_count; i++) {
        const mpk_node_track *track = &file->node_tracks[i];
        if (&file->clips[track->clip] != clip) continue;
        local_matrices[track->node] = mpki_sample_node_track(file, track, mpki_get_position(clip, (double)seconds));
    }
}

static inline void mpk_compute_node_matrices(const mpk_file *file, const mpk_affine *local_matrices,
                                             const mpk_affine *skin_matrices, mpk_affine *world_matrices) {
    for (size_t i = 0; i < file->node_count; i++) {
        const mpk_node *node = &file->nodes[i];
        if (skin_matrices && node->attachment >= 0) {
            const mpk_attachment *attachment = &file->attachments[node->attachment];
            const mpk_affine parent = mpk_multiply_matrices(&skin_matrices[attachment->joint], &attachment->matrix);
            world_matrices[i] = mpk_multiply_matrices(&parent, &local_matrices[i]);
        } else if (node->parent >= 0) {
            world_matrices[i] = mpk_multiply_matrices(&world_matrices[node->parent], &local_matrices[i]);
        } else {
            world_matrices[i] = local_matrices[i];
        }
    }
}

static inline void mpk_compute_instance_matrices(const mpk_file *file, const mpk_affine *world_matrices,
                                                 mpk_affine *instance_matrices) {
    for (size_t i = 0; i < file->instance_count; i++) {
        const int32_t node = file->instance_nodes ? file->instance_nodes[i].node : -1;
        instance_matrices[i] = node < 0 ? file->instances[i].matrix
                             : mpk_multiply_matrices(&world_matrices[node], &file->instance_nodes[i].mesh_matrix);
    }
}
