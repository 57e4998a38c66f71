// ---- Validation of skins, events, root motion, visibility and steps ----

static inline mpk_error mpki_check_skins(const mpk_file *file) {
    uint64_t next_joint = 1;
    for (size_t i = 0; i < file->skin_count; i++) {
        const mpk_skin *skin = &file->skins[i];
        MPKI_REQUIRE(mpki_is_range_valid(skin->first_joint, skin->joint_count, file->joint_count), RANGE);
        MPKI_REQUIRE(skin->joint_count && skin->first_joint >= next_joint, ANIMATION);
        next_joint = (uint64_t)skin->first_joint + skin->joint_count;
    }
    MPKI_REQUIRE(!file->mesh_skin_count || file->mesh_skin_count == file->mesh_count, RANGE);
    for (size_t i = 0; i < file->mesh_skin_count; i++)
        MPKI_REQUIRE(mpki_is_reference_valid(file->mesh_skins[i], file->skin_count), RANGE);
    return MPK_OK;
}

static inline mpk_error mpki_check_clip_extensions(const mpk_file *file) {
    uint64_t next_event = 0, next_track = 0, next_sample = 0;
    MPKI_REQUIRE(!file->clip_extension_count || file->clip_extension_count == file->clip_count, RANGE);
    for (size_t i = 0; i < file->clip_extension_count; i++) {
        const mpk_clip_extension *extension = &file->clip_extensions[i];
        const uint32_t sample_count = extension->root_sample_count;
        float min_time = 0;
        MPKI_REQUIRE(extension->is_looping < 2, VALUE);
        MPKI_REQUIRE(!sample_count || sample_count == file->clips[i].sample_count, ANIMATION);
        MPKI_REQUIRE(mpki_is_reference_valid(extension->skin, file->skin_count) &&
                     mpki_consume_range(&next_event, extension->first_event, extension->event_count,
                                        file->event_count) &&
                     mpki_consume_range(&next_track, extension->first_visibility_track,
                                        extension->visibility_track_count, file->visibility_track_count) &&
                     mpki_consume_range(&next_sample, extension->first_root_sample, sample_count,
                                        file->root_sample_count), RANGE);
        for (size_t j = extension->first_event; j < next_event; min_time = file->events[j++].time)
            MPKI_REQUIRE(file->events[j].time >= min_time, ANIMATION);
    }
    MPKI_REQUIRE(next_event == file->event_count && next_track == file->visibility_track_count &&
                 next_sample == file->root_sample_count, RANGE);
    return MPK_OK;
}

// Targets are in strictly ascending order of (type, target). Advances `*min_sort_key` past this one.
static inline mpk_error mpki_check_target(const mpk_file *file, uint8_t type, uint32_t target, uint64_t *min_sort_key) {
    const uint64_t sort_key = (uint64_t)type << 32 | target;
    MPKI_REQUIRE(type <= MPK_TARGET_NODE, VALUE);
    MPKI_REQUIRE(type == MPK_TARGET_MESH ? target < file->mesh_count
                 : file->scene           ? target < file->node_count
                                         : target && target < file->instance_count, RANGE);
    MPKI_REQUIRE(file->joint_count && sort_key >= *min_sort_key, ANIMATION);
    *min_sort_key = sort_key + 1;
    return MPK_OK;
}

static inline mpk_error mpki_check_visibility(const mpk_file *file) {
    uint64_t next_toggle = 0, min_sort_key = 0;
    for (size_t i = 0; i < file->hidden_target_count; i++) {
        const mpk_hidden_target *hidden = &file->hidden_targets[i];
        const mpk_error error = mpki_check_target(file, hidden->target_type, hidden->target, &min_sort_key);
        if (error) return error;
    }
    for (size_t i = 0; i < file->clip_extension_count; i++) {
        const mpk_clip_extension *extension = &file->clip_extensions[i];
        min_sort_key = 0;
        for (size_t j = 0; j < extension->visibility_track_count; j++) {
            const mpk_visibility_track *track = &file->visibility_tracks[extension->first_visibility_track + j];
            const mpk_error error = mpki_check_target(file, track->target_type, track->target, &min_sort_key);
            if (error) return error;
            MPKI_REQUIRE(track->is_initially_visible < 2, VALUE);
            MPKI_REQUIRE(mpki_consume_range(&next_toggle, track->first_toggle, track->toggle_count,
                                            file->toggle_count), RANGE);
            MPKI_REQUIRE(mpki_is_ascending(file->toggles, track->first_toggle, track->toggle_count, 1,
                                           file->clips[i].sample_count), ANIMATION);
        }
    }
    MPKI_REQUIRE(next_toggle == file->toggle_count, RANGE);
    return MPK_OK;
}

static inline mpk_error mpki_check_steps(const mpk_file *file) {
    const size_t first_clip_range = file->track_count + file->node_track_count;
    const mpk_clip *track_clip = file->clips;
    uint64_t next_step = 0, next_value = 0;
    MPKI_REQUIRE(!file->step_range_count || file->step_range_count == first_clip_range + file->clip_count, RANGE);
    for (size_t i = 0; i < file->step_range_count; i++) {
        const mpk_step_range *range = &file->step_ranges[i];
        const mpk_clip *clip;
        uint64_t width;
        if (i < file->track_count) {
            while (i >= (uint64_t)track_clip->first_track + track_clip->track_count) track_clip++;
            clip = track_clip;
            width = mpki_get_component_count(&file->tracks[i]);
        } else if (i < first_clip_range) {
            clip = &file->clips[file->node_tracks[i - file->track_count].clip];
            width = 10;
        } else {
            clip = &file->clips[i - first_clip_range];
            width = 3;
        }
        MPKI_REQUIRE(mpki_consume_range(&next_step, range->first_step, range->step_count, file->step_count) &&
                     mpki_consume_range(&next_value, range->first_value, width * range->step_count,
                                        file->step_value_count), RANGE);
        MPKI_REQUIRE(mpki_is_ascending(file->steps, range->first_step, range->step_count, 1, clip->sample_count),
                     ANIMATION);
    }
    MPKI_REQUIRE(next_step == file->step_count && next_value == file->step_value_count, RANGE);
    return MPK_OK;
}

static inline mpk_error mpki_check_playback(const mpk_file *file) {
    mpk_error error = mpki_check_skins(file);
    if (!error) error = mpki_check_clip_extensions(file);
    if (!error) error = mpki_check_visibility(file);
    if (!error) error = mpki_check_steps(file);
    return error;
}
