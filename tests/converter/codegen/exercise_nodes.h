// The hierarchy sections, for exercise_loader.c.

#define ACCESS_REFERENCE(section, total, index) \
    do { if ((index) != -1) ACCESS_RECORDS(section, total, (uint32_t)(index), 1); } while (0)

static void exercise_property(const mpk_file *file, size_t index, int depth) {
    const mpk_property *property = &file->properties[index];
    assert(depth <= 32 && index < file->property_count && property->type <= MPK_PROPERTY_GROUP);
    access_string(file, property->name);
    if (property->type == MPK_PROPERTY_STRING) access_string(file, property->value.string);
    if (property->type == MPK_PROPERTY_NODE) ACCESS_REFERENCE(nodes, node_count, property->value.node);
    for (size_t i = 0; property->type >= MPK_PROPERTY_ARRAY && i < property->value.children.count; i++) {
        const mpk_property *child = &file->properties[property->value.children.first + i];
        exercise_property(file, (size_t)(child - file->properties), depth + 1);
        const mpk_property *match = mpk_find_property(file, (int32_t)index, mpk_string(file, child->name), child->type);
        assert(!match == (property->type == MPK_PROPERTY_ARRAY));
    }
}

static void exercise_root_property(const mpk_file *file, int32_t root) {
    if (root == -1) return;
    exercise_property(file, (size_t)root, 0);
    assert(file->properties[root].type == MPK_PROPERTY_GROUP);
}

static void exercise_node(const mpk_file *file, const mpk_node *node) {
    access_string(file, node->name);
    assert(mpk_find_node(file, mpk_string(file, node->name)));
    assert(node->parent == -1 || mpk_find_child(file, &file->nodes[node->parent], mpk_string(file, node->name)));
    ACCESS_REFERENCE(meshes, mesh_count, node->mesh);
    ACCESS_REFERENCE(instances, instance_count, node->instance);
    ACCESS_REFERENCE(cameras, camera_count, node->camera);
    ACCESS_REFERENCE(lights, light_count, node->light);
    ACCESS_REFERENCE(curves, curve_count, node->curve);
    ACCESS_REFERENCE(colliders, collider_count, node->collider);
    ACCESS_REFERENCE(attachments, attachment_count, node->attachment);
    ACCESS_RECORDS(memberships, membership_count, node->first_membership, node->membership_count);
    exercise_root_property(file, node->properties);
}

static void exercise_node_matrices(const mpk_file *file, const mpk_clip *clip, float seconds, const mpk_affine *skin) {
    mpk_affine *local = malloc(file->node_count * sizeof *local), *world = malloc(file->node_count * sizeof *world);
    mpk_affine *instances = malloc(file->instance_count * sizeof *instances);
    mpk_sample_nodes(file, clip, seconds, local);
    mpk_compute_node_matrices(file, local, skin, world);
    mpk_compute_instance_matrices(file, world, instances);
    assert(memcmp(&instances[0], &file->instances[0].matrix, sizeof *instances) == 0);
    free(local), free(world), free(instances);
}

static void exercise_hierarchy(const mpk_file *file) {
    assert(mpk_get_int(file, -1, "", 7) == 7);
    if (!file->scene) {
        assert(!file->node_count && !file->property_count && !mpk_find_node(file, ""));
        return;
    }
    exercise_root_property(file, file->scene->properties);
    if (file->scene->active_camera != -1)
        ACCESS_RECORDS(cameras, camera_count, file->nodes[file->scene->active_camera].camera, 1);
    for (size_t i = 0; i < file->node_count; i++) exercise_node(file, &file->nodes[i]);
    for (size_t i = 0; i < file->mesh_property_count; i++) exercise_root_property(file, file->mesh_properties[i]);
    for (size_t i = 0; i < file->material_property_count; i++)
        exercise_root_property(file, file->material_properties[i]);
    for (size_t i = 0; i < file->membership_count; i++)
        ACCESS_RECORDS(collections, collection_count, file->memberships[i], 1);
    for (size_t i = 0; i < file->collection_count; i++) {
        access_string(file, file->collections[i].name);
        ACCESS_REFERENCE(collections, collection_count, file->collections[i].parent);
        exercise_root_property(file, file->collections[i].properties);
    }
    for (size_t i = 0; i < file->curve_count; i++)
        ACCESS_RECORDS(splines, spline_count, file->curves[i].first_spline, file->curves[i].spline_count);
    for (size_t i = 0; i < file->spline_count; i++) {
        const mpk_spline *spline = &file->splines[i];
        ACCESS_RECORDS(control_points, control_point_count, spline->first_point, spline->point_count);
        ACCESS_RECORDS(curve_samples, curve_sample_count, spline->first_sample, spline->sample_count);
    }
    for (size_t i = 0; i < file->collider_count; i++) {
        const mpk_collider *collider = &file->colliders[i];
        ACCESS_RECORDS(collider_vertices, collider_vertex_count, collider->first_vertex, collider->vertex_count);
        ACCESS_RECORDS(collider_indices, collider_index_count, collider->first_index, collider->index_count);
        for (size_t j = 0; j < collider->index_count; j++)
            assert(file->collider_indices[collider->first_index + j] < collider->vertex_count);
    }
}
