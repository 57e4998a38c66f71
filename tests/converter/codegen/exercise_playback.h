// Skins, visibility, events, root motion and morph targets, for exercise_loader.c.

static void exercise_skins(const mpk_file *file, const mpk_clip *clip, float seconds, mpk_transform *pose,
                           float *weights) {
    int32_t *joint_map = malloc(file->joint_count * sizeof *joint_map);
    for (size_t i = 0; i < file->skin_count; i++) {
        const mpk_skin *skin = &file->skins[i];
        ACCESS_RECORDS(joints, joint_count, skin->first_joint, skin->joint_count);
        assert(mpk_find_skin(file, mpk_string(file, skin->name)));
        mpk_sample_skin(file, skin, clip, seconds, pose, weights);
        assert(mpk_bind_joints(file, skin, file, mpk_get_clip_skin(file, clip), joint_map) < file->joint_count);
        mpk_sample_bound_clip(file, file, clip, joint_map, seconds, pose);
    }
    for (size_t i = 0; i < file->mesh_count; i++) {
        const mpk_skin *skin = mpk_get_mesh_skin(file, &file->meshes[i]);
        if (skin) ACCESS_RECORDS(skins, skin_count, skin - file->skins, 1);
    }
    free(joint_map);
}

static void exercise_playback(const mpk_file *file, const mpk_clip *clip, float seconds, mpk_transform *pose,
                              float *weights) {
    uint8_t *meshes = malloc(file->mesh_count), *instances = malloc(file->instance_count);
    uint8_t *nodes = malloc(file->node_count);
    mpk_delta *deltas = calloc(file->info->vertex_count, sizeof *deltas);
    exercise_skins(file, clip, seconds, pose, weights);
    mpk_sample_visibility(file, clip, seconds, meshes, instances, nodes);
    assert(instances[0] == 1);
    mpk_apply_morphs(file, weights, deltas);
    mpk_clear_morphs(file, weights, deltas);
    for (size_t i = 0; i < file->info->vertex_count; i++) assert(deltas[i].position[0] == 0);
    for (int is_looping = 0; clip && is_looping < 2; is_looping++) {
        const mpk_event *events[8];
        double displacement[3];
        for (size_t i = mpk_find_events(file, clip, 0, seconds, is_looping, events, 8); i--;)
            access_string(file, events[i]->name);
        assert(mpk_find_events(file, clip, seconds, 1e300, is_looping, events, 8) <= 8);
        assert(mpk_get_clip_time(clip, seconds, is_looping) >= 0);
        mpk_sample_root_motion(file, clip, seconds, is_looping, displacement);
    }
    free(meshes), free(instances), free(nodes), free(deltas);
}
