// ---- Skins, and binding by joint name ----

static inline const mpk_joint *mpk_find_joint(const mpk_file *file, const char *name) {
    return (const mpk_joint *)mpki_find_named_record(file, file->joints, file->joint_count, sizeof(mpk_joint), name);
}

static inline const mpk_skin *mpk_find_skin(const mpk_file *file, const char *name) {
    return (const mpk_skin *)mpki_find_named_record(file, file->skins, file->skin_count, sizeof(mpk_skin), name);
}

static inline const mpk_clip_extension *mpk_get_clip_extension(const mpk_file *file, const mpk_clip *clip) {
    static const mpk_clip_extension defaults = {-1, 0, {0, 0, 0}, 0, 0, 0, 0, 0, 0};
    return clip && file->clip_extension_count ? &file->clip_extensions[clip - file->clips] : &defaults;
}

static inline const mpk_skin *mpk_get_mesh_skin(const mpk_file *file, const mpk_mesh *mesh) {
    const int32_t skin = file->mesh_skin_count ? file->mesh_skins[mesh - file->meshes] : -1;
    return skin < 0 ? NULL : &file->skins[skin];
}

static inline const mpk_skin *mpk_get_clip_skin(const mpk_file *file, const mpk_clip *clip) {
    const int32_t skin = mpk_get_clip_extension(file, clip)->skin;
    return skin < 0 ? NULL : &file->skins[skin];
}

static inline int mpki_is_joint_in_skin(const mpk_skin *skin, size_t joint) {
    return joint >= skin->first_joint && joint - skin->first_joint < skin->joint_count;
}

// Returns the name of `joint` without the prefix "SKIN/". A NULL skin is searched for.
static inline const char *mpki_get_unprefixed_name(const mpk_file *file, const mpk_skin *skin, size_t joint) {
    const char *name = mpk_string(file, file->joints[joint].name), *suffix = name;
    for (size_t i = 0; !skin && i < file->skin_count; i++)
        if (mpki_is_joint_in_skin(&file->skins[i], joint)) skin = &file->skins[i];
    return skin && mpki_consume_prefix(&suffix, mpk_string(file, skin->name)) && *suffix == '/' ? suffix + 1 : name;
}

static inline const mpk_joint *mpk_find_skin_joint(const mpk_file *file, const mpk_skin *skin, const char *name) {
    const size_t first = skin ? skin->first_joint : 0, count = skin ? skin->joint_count : file->joint_count;
    for (size_t i = first; i < first + count; i++)
        if (strcmp(mpki_get_unprefixed_name(file, skin, i), name) == 0) return &file->joints[i];
    return NULL;
}

// A binary search for the last mesh whose first_morph is at most `morph`.
static inline const mpk_mesh *mpki_find_morph_mesh(const mpk_file *file, uint32_t morph) {
    size_t low = 0, high = file->mesh_count;
    while (high - low > 1) {
        const size_t middle = low + (high - low) / 2;
        if (file->meshes[middle].first_morph <= morph) low = middle;
        else high = middle;
    }
    return &file->meshes[low];
}

static inline void mpk_sample_skin(const mpk_file *file, const mpk_skin *skin, const mpk_clip *clip, float seconds,
                                   mpk_transform *pose, float *morph_weights) {
    const double position = clip ? mpki_get_position(clip, (double)seconds) : 0;
    if (!skin) {
        mpk_sample_clip(file, clip, seconds, pose, morph_weights);
        return;
    }
    for (size_t i = skin->first_joint; mpki_is_joint_in_skin(skin, i); i++) pose[i] = file->joints[i].rest;
    for (size_t i = 0; i < file->mesh_skin_count; i++) {
        const mpk_mesh *mesh = &file->meshes[i];
        if (mpk_get_mesh_skin(file, mesh) != skin) continue;
        for (size_t j = mesh->first_morph; j - mesh->first_morph < mesh->morph_count; j++)
            morph_weights[j] = file->morphs[j].weight;
    }
    for (size_t i = 0; clip && i < clip->track_count; i++) {
        const mpk_track *track = &file->tracks[clip->first_track + i];
        if (track->property != MPK_TRACK_WEIGHT) {
            if (mpki_is_joint_in_skin(skin, track->target))
                mpki_sample_track(file, track, position,
                                  mpki_get_joint_property(&pose[track->target], track->property));
        } else if (mpk_get_mesh_skin(file, mpki_find_morph_mesh(file, track->target)) == skin) {
            mpki_sample_track(file, track, position, &morph_weights[track->target]);
        }
    }
}

static inline size_t mpk_bind_joints(const mpk_file *file, const mpk_skin *skin, const mpk_file *source,
                                     const mpk_skin *source_skin, int32_t *joint_map) {
    size_t match_count = 0;
    for (size_t i = 0; i < source->joint_count; i++) {
        const int is_selected = i > 0 && (!source_skin || mpki_is_joint_in_skin(source_skin, i));
        const mpk_joint *joint =
            is_selected ? mpk_find_skin_joint(file, skin, mpki_get_unprefixed_name(source, source_skin, i)) : NULL;
        joint_map[i] = joint && joint != file->joints ? (int32_t)(joint - file->joints) : -1;  // Joint 0 never moves.
        if (joint_map[i] >= 0) match_count++;
    }
    return match_count;
}

static inline void mpk_sample_bound_clip(const mpk_file *file, const mpk_file *source, const mpk_clip *clip,
                                         const int32_t *joint_map, float seconds, mpk_transform *pose) {
    const double position = clip ? mpki_get_position(clip, (double)seconds) : 0;
    for (size_t i = 0; i < source->joint_count; i++)
        if (joint_map[i] >= 0) pose[joint_map[i]] = file->joints[joint_map[i]].rest;
    for (size_t i = 0; clip && i < clip->track_count; i++) {
        const mpk_track *track = &source->tracks[clip->first_track + i];
        if (track->property == MPK_TRACK_WEIGHT || joint_map[track->target] < 0) continue;
        mpki_sample_track(source, track, position,
                          mpki_get_joint_property(&pose[joint_map[track->target]], track->property));
    }
}
