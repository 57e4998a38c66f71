// ---- Visibility, loops, events and root motion ----

typedef struct { uint8_t *meshes, *instances, *nodes; } mpki_visibility;

static inline void mpki_set_visibility(const mpk_file *file, const mpki_visibility *arrays, uint8_t type,
                                       uint32_t target, uint8_t is_visible) {
    int64_t instance = target;
    if (type == MPK_TARGET_MESH) {
        if (arrays->meshes) arrays->meshes[target] = is_visible;
        return;
    }
    if (file->scene) {
        if (arrays->nodes) arrays->nodes[target] = is_visible;
        instance = file->nodes[target].instance;
    }
    if (arrays->instances && instance >= 0) arrays->instances[instance] = is_visible;
}

static inline void mpk_sample_visibility(const mpk_file *file, const mpk_clip *clip, float seconds,
                                         uint8_t *mesh_visibility, uint8_t *instance_visibility,
                                         uint8_t *node_visibility) {
    const mpki_visibility arrays = {mesh_visibility, instance_visibility, node_visibility};
    const mpk_clip_extension *extension = mpk_get_clip_extension(file, clip);
    const uint64_t sample = clip ? mpki_snap_position(mpki_get_position(clip, (double)seconds)) : 0;
    if (mesh_visibility) memset(mesh_visibility, 1, file->mesh_count);
    if (instance_visibility) memset(instance_visibility, 1, file->instance_count);
    if (node_visibility) memset(node_visibility, 1, file->node_count);
    for (size_t i = 0; i < file->hidden_target_count; i++)
        mpki_set_visibility(file, &arrays, file->hidden_targets[i].target_type, file->hidden_targets[i].target, 0);
    for (size_t i = 0; i < extension->visibility_track_count; i++) {
        const mpk_visibility_track *track = &file->visibility_tracks[extension->first_visibility_track + i];
        const size_t toggle_count = mpki_count_samples(file->toggles, track->first_toggle, track->toggle_count, sample);
        mpki_set_visibility(file, &arrays, track->target_type, track->target,
                            toggle_count % 2 != track->is_initially_visible);
    }
}

// Returns the number of completed loops. The limit keeps it exact as a double.
static inline uint64_t mpki_count_loops(const mpk_clip *clip, double seconds, int is_looping) {
    const double count = is_looping && clip->sample_count > 1 ? seconds / mpki_get_duration(clip) : 0;
    return (uint64_t)(count > 0 ? (count < 1e15 ? count : 1e15) : 0);
}

static inline float mpk_get_clip_time(const mpk_clip *clip, double seconds, int is_looping) {
    const double duration = mpki_get_duration(clip);
    const double time = seconds - (double)mpki_count_loops(clip, seconds, is_looping) * duration;
    return (float)(time > 0 ? (time < duration ? time : duration) : 0);
}

static inline size_t mpk_find_events(const mpk_file *file, const mpk_clip *clip, double start, double end,
                                     int is_looping, const mpk_event **events, size_t capacity) {
    const mpk_clip_extension *extension = mpk_get_clip_extension(file, clip);
    const double duration = mpki_get_duration(clip);
    // One more loop on both sides covers rounding, and an event at the very end of the clip.
    const uint64_t start_loop = mpki_count_loops(clip, start, is_looping);
    const uint64_t last_loop = is_looping && duration > 0 ? mpki_count_loops(clip, end, 1) + 1 : 0;
    size_t count = 0;
    if (!extension->event_count || !(start < end)) return 0;
    for (uint64_t loop = start_loop ? start_loop - 1 : 0; loop <= last_loop && count < capacity; loop++) {
        for (size_t i = 0; i < extension->event_count && count < capacity; i++) {
            const mpk_event *event = &file->events[extension->first_event + i];
            const double offset = (double)event->time < duration ? (double)event->time : duration;
            const double time = (double)loop * duration + offset;
            if (time >= start && time < end) events[count++] = event;
        }
    }
    return count;
}

static inline void mpk_sample_root_motion(const mpk_file *file, const mpk_clip *clip, double seconds, int is_looping,
                                          double *displacement) {
    const mpk_clip_extension *extension = mpk_get_clip_extension(file, clip);
    const size_t sample_count = extension->root_sample_count;
    const size_t range_index = file->track_count + file->node_track_count + (size_t)(clip - file->clips);
    const double loop_count = (double)mpki_count_loops(clip, seconds, is_looping);
    const double position = mpki_get_position(clip, seconds - loop_count * mpki_get_duration(clip));
    const mpk_point *samples;
    float value[3];
    displacement[0] = displacement[1] = displacement[2] = 0;
    if (!sample_count) return;
    samples = &file->root_samples[extension->first_root_sample];
    mpki_interpolate_samples((const float *)samples, sample_count, 3, position,
                             mpki_find_left_limit(file, range_index, 3, position), value);
    for (int i = 0; i < 3; i++) {
        const double loop_displacement = (double)samples[sample_count - 1].position[i] - (double)samples->position[i];
        displacement[i] = (double)value[i] + loop_count * loop_displacement;
    }
}
