// ---- Validation of the hierarchy sections ----

enum { MPKI_MAX_PROPERTY_DEPTH = 32 };

static inline int mpki_is_reference_valid(int32_t index, uint64_t count) {
    return index >= -1 && index < (int64_t)count;
}

static inline mpk_error mpki_check_nodes(const mpk_file *file) {
    uint64_t next_membership = 0;
    for (size_t i = 0; i < file->node_count; i++) {
        const mpk_node *node = &file->nodes[i];
        MPKI_REQUIRE(node->role <= MPK_ROLE_TRIGGER, VALUE);
        MPKI_REQUIRE(mpki_is_reference_valid(node->parent, i), HIERARCHY);
        MPKI_REQUIRE(mpki_is_reference_valid(node->mesh, file->mesh_count) &&
                     mpki_is_reference_valid(node->instance, file->instance_count) &&
                     mpki_is_reference_valid(node->camera, file->camera_count) &&
                     mpki_is_reference_valid(node->light, file->light_count) &&
                     mpki_is_reference_valid(node->curve, file->curve_count) &&
                     mpki_is_reference_valid(node->collider, file->collider_count) &&
                     mpki_is_reference_valid(node->attachment, file->attachment_count) &&
                     mpki_is_reference_valid(node->properties, file->scene->root_property_count), RANGE);
        if (node->instance >= 0)
            MPKI_REQUIRE(node->mesh >= 0 && file->instance_nodes[node->instance].node == (int64_t)i, HIERARCHY);
        MPKI_REQUIRE(mpki_consume_range(&next_membership, node->first_membership, node->membership_count,
                                        file->membership_count), RANGE);
    }
    MPKI_REQUIRE(next_membership == file->membership_count, RANGE);
    return MPK_OK;
}

static inline mpk_error mpki_check_node_references(const mpk_file *file) {
    const int32_t active_camera = file->scene->active_camera;
    MPKI_REQUIRE(mpki_is_reference_valid(active_camera, file->node_count), RANGE);
    MPKI_REQUIRE(active_camera < 0 || file->nodes[active_camera].camera >= 0, HIERARCHY);
    MPKI_REQUIRE(file->instance_nodes[0].node == -1, HIERARCHY);
    for (size_t i = 1; i < file->instance_count; i++) {
        const int32_t node = file->instance_nodes[i].node;
        MPKI_REQUIRE(node >= 0 && mpki_is_reference_valid(node, file->node_count), RANGE);
        MPKI_REQUIRE(file->nodes[node].instance == (int64_t)i, HIERARCHY);
    }
    for (size_t i = 0; i < file->attachment_count; i++)
        MPKI_REQUIRE(file->attachments[i].joint < file->joint_count, RANGE);
    return MPK_OK;
}

static inline mpk_error mpki_check_collections(const mpk_file *file) {
    for (size_t i = 0; i < file->collection_count; i++) {
        MPKI_REQUIRE(mpki_is_reference_valid(file->collections[i].parent, i), HIERARCHY);
        MPKI_REQUIRE(mpki_is_reference_valid(file->collections[i].properties, file->scene->root_property_count), RANGE);
    }
    for (size_t i = 0; i < file->membership_count; i++)
        MPKI_REQUIRE(file->memberships[i] < file->collection_count, RANGE);
    return MPK_OK;
}

static inline mpk_error mpki_check_cameras_and_lights(const mpk_file *file) {
    for (size_t i = 0; i < file->camera_count; i++)
        MPKI_REQUIRE(file->cameras[i].type <= MPK_CAMERA_ORTHOGRAPHIC, VALUE);
    for (size_t i = 0; i < file->light_count; i++) {
        const mpk_light *light = &file->lights[i];
        MPKI_REQUIRE(light->type <= MPK_LIGHT_AREA && light->shape <= MPK_AREA_ELLIPSE, VALUE);
        MPKI_REQUIRE(light->casts_shadows < 2, VALUE);
    }
    return MPK_OK;
}

static inline mpk_error mpki_check_curves(const mpk_file *file) {
    uint64_t next_spline = 0, next_point = 0, next_sample = 0;
    for (size_t i = 0; i < file->curve_count; i++) {
        const mpk_curve *curve = &file->curves[i];
        MPKI_REQUIRE(mpki_consume_range(&next_spline, curve->first_spline, curve->spline_count,
                                        file->spline_count), RANGE);
    }
    for (size_t i = 0; i < file->spline_count; i++) {
        const mpk_spline *spline = &file->splines[i];
        MPKI_REQUIRE(spline->type <= MPK_SPLINE_NURBS && spline->is_cyclic < 2, VALUE);
        MPKI_REQUIRE(mpki_consume_range(&next_point, spline->first_point, spline->point_count,
                                        file->control_point_count), RANGE);
        MPKI_REQUIRE(mpki_consume_range(&next_sample, spline->first_sample, spline->sample_count,
                                        file->curve_sample_count), RANGE);
    }
    MPKI_REQUIRE(next_spline == file->spline_count, RANGE);
    MPKI_REQUIRE(next_point == file->control_point_count && next_sample == file->curve_sample_count, RANGE);
    return MPK_OK;
}

static inline mpk_error mpki_check_colliders(const mpk_file *file) {
    uint64_t next_vertex = 0, next_index = 0;
    for (size_t i = 0; i < file->collider_count; i++) {
        const mpk_collider *collider = &file->colliders[i];
        MPKI_REQUIRE(collider->shape <= MPK_COLLIDER_MESH, VALUE);
        MPKI_REQUIRE(mpki_consume_range(&next_vertex, collider->first_vertex, collider->vertex_count,
                                        file->collider_vertex_count), RANGE);
        MPKI_REQUIRE(mpki_consume_range(&next_index, collider->first_index, collider->index_count,
                                        file->collider_index_count), RANGE);
        MPKI_REQUIRE(collider->index_count % 3 == 0, RANGE);
        for (size_t j = collider->first_index; j < next_index; j++)
            MPKI_REQUIRE(file->collider_indices[j] < collider->vertex_count, INDEX);
    }
    MPKI_REQUIRE(next_vertex == file->collider_vertex_count && next_index == file->collider_index_count, RANGE);
    return MPK_OK;
}

static inline mpk_error mpki_check_property_value(const mpk_file *file, const mpk_property *property) {
    uint64_t bits;
    memcpy(&bits, &property->value, sizeof bits);
    switch (property->type) {
    case MPK_PROPERTY_BOOL: MPKI_REQUIRE(bits < 2, VALUE); break;
    case MPK_PROPERTY_FLOAT: MPKI_REQUIRE((bits >> 52 & 0x7FF) != 0x7FF, VALUE); break;
    case MPK_PROPERTY_STRING: MPKI_REQUIRE(mpki_is_string_valid(file, property->value.string), STRING); break;
    case MPK_PROPERTY_NODE: MPKI_REQUIRE(mpki_is_reference_valid(property->value.node, file->node_count), RANGE); break;
    default: MPKI_REQUIRE(property->type <= MPK_PROPERTY_GROUP, VALUE);
    }
    return MPK_OK;
}

// Records are in breadth-first order: the children of one depth end where the next depth ends. So the depth
// needs neither recursion nor a stack.
static inline mpk_error mpki_check_properties(const mpk_file *file) {
    uint64_t next_child = file->scene->root_property_count, depth_end = next_child, depth = 0;
    for (size_t i = 0; i < file->property_count; i++) {
        const mpk_property *property = &file->properties[i];
        const mpk_error error = mpki_check_property_value(file, property);
        if (error) return error;
        if (i == depth_end) depth++, depth_end = next_child;
        MPKI_REQUIRE(depth ? depth <= MPKI_MAX_PROPERTY_DEPTH : property->type == MPK_PROPERTY_GROUP, HIERARCHY);
        if (property->type < MPK_PROPERTY_ARRAY) continue;
        MPKI_REQUIRE(property->value.children.first > i, HIERARCHY);
        MPKI_REQUIRE(mpki_consume_range(&next_child, property->value.children.first, property->value.children.count,
                                        file->property_count), RANGE);
    }
    MPKI_REQUIRE(next_child == file->property_count, RANGE);
    return MPK_OK;
}

static inline mpk_error mpki_check_property_owners(const mpk_file *file) {
    const uint32_t root_count = file->scene->root_property_count;
    MPKI_REQUIRE(mpki_is_reference_valid(file->scene->properties, root_count), RANGE);
    for (size_t i = 0; i < file->mesh_property_count; i++)
        MPKI_REQUIRE(mpki_is_reference_valid(file->mesh_properties[i], root_count), RANGE);
    for (size_t i = 0; i < file->material_property_count; i++)
        MPKI_REQUIRE(mpki_is_reference_valid(file->material_properties[i], root_count), RANGE);
    return MPK_OK;
}

static inline mpk_error mpki_check_node_tracks(const mpk_file *file) {
    uint64_t next_value = 0, min_sort_key = 0;
    for (size_t i = 0; i < file->node_track_count; i++) {
        const mpk_node_track *track = &file->node_tracks[i];
        const uint64_t sort_key = (uint64_t)track->clip << 32 | track->node;
        const uint64_t counts[3] = {track->translation_count, track->rotation_count, track->scale_count};
        MPKI_REQUIRE(track->clip < file->clip_count && track->node < file->node_count, RANGE);
        MPKI_REQUIRE(sort_key >= min_sort_key, ANIMATION);
        min_sort_key = sort_key + 1;
        for (size_t j = 0; j < 3; j++)
            MPKI_REQUIRE(counts[j] == 1 || counts[j] == file->clips[track->clip].sample_count, ANIMATION);
        MPKI_REQUIRE(mpki_consume_range(&next_value, track->first_value, 3 * counts[0] + 4 * counts[1] + 3 * counts[2],
                                        file->node_value_count), RANGE);
    }
    MPKI_REQUIRE(next_value == file->node_value_count, RANGE);
    return MPK_OK;
}

static inline mpk_error mpki_check_hierarchy(const mpk_file *file) {
    mpk_error error = mpki_check_nodes(file);
    if (!error) error = mpki_check_node_references(file);
    if (!error) error = mpki_check_collections(file);
    if (!error) error = mpki_check_cameras_and_lights(file);
    if (!error) error = mpki_check_curves(file);
    if (!error) error = mpki_check_colliders(file);
    if (!error) error = mpki_check_properties(file);
    if (!error) error = mpki_check_property_owners(file);
    if (!error) error = mpki_check_node_tracks(file);
    return error;
}
