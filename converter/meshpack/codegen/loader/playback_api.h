// ---- Skins, clips of other files, visibility, events, root motion and morph targets ----

// These return NULL if no record matches. A joint's index is `joint - file->joints`.
static inline const mpk_joint *mpk_find_joint(const mpk_file *file, const char *name);
static inline const mpk_skin *mpk_find_skin(const mpk_file *file, const char *name);
// Finds "Head", also if it is stored as "Hero/Head" in the skin "Hero". A NULL skin searches every joint.
static inline const mpk_joint *mpk_find_skin_joint(const mpk_file *file, const mpk_skin *skin, const char *name);
// The first skin that deforms `mesh`, and the only skin that `clip` animates.
static inline const mpk_skin *mpk_get_mesh_skin(const mpk_file *file, const mpk_mesh *mesh);
static inline const mpk_skin *mpk_get_clip_skin(const mpk_file *file, const mpk_clip *clip);
// `clip` must point into file->clips. Returns the default values if the file has no CLPX section.
static inline const mpk_clip_extension *mpk_get_clip_extension(const mpk_file *file, const mpk_clip *clip);

// Like mpk_sample_clip, but writes only the joints of `skin` and the morph weights of its meshes.
// A NULL skin stands for the whole file.
static inline void mpk_sample_skin(const mpk_file *file, const mpk_skin *skin, const mpk_clip *clip, float seconds,
                                   mpk_transform *pose, float *morph_weights);

// Fills joint_map[source->joint_count] with the joint of `skin` that has the name of each joint of `source_skin`,
// or -1, and returns the number of matches. A NULL skin stands for every joint of its file.
static inline size_t mpk_bind_joints(const mpk_file *file, const mpk_skin *skin, const mpk_file *source,
                                     const mpk_skin *source_skin, int32_t *joint_map);
// Samples `clip` of `source` into the joints that `joint_map` selects in pose[file->joint_count].
// Other joints are unchanged. Both files must have the same coordinate space.
static inline void mpk_sample_bound_clip(const mpk_file *file, const mpk_file *source, const mpk_clip *clip,
                                         const int32_t *joint_map, float seconds, mpk_transform *pose);

// Fills mesh_visibility[mesh_count], instance_visibility[instance_count] and node_visibility[node_count] with 0 or 1;
// a NULL array is skipped. Draw an instance if both it and its mesh are visible. A NULL clip gives the rest state.
static inline void mpk_sample_visibility(const mpk_file *file, const mpk_clip *clip, float seconds,
                                         uint8_t *mesh_visibility, uint8_t *instance_visibility,
                                         uint8_t *node_visibility);

// In these three, `clip` is not NULL, and repeats if `is_looping` is nonzero. Times are seconds since playback began.
// Returns the time within the clip, for the functions that sample it.
static inline float mpk_get_clip_time(const mpk_clip *clip, double seconds, int is_looping);
// Writes the events with start <= time < end in playback order, and returns their number, at most `capacity`.
static inline size_t mpk_find_events(const mpk_file *file, const mpk_clip *clip, double start, double end,
                                     int is_looping, const mpk_event **events, size_t capacity);
// Fills displacement[3] with the root motion, including that of completed loops; zero if the clip has none.
static inline void mpk_sample_root_motion(const mpk_file *file, const mpk_clip *clip, double seconds, int is_looping,
                                          double *displacement);

// Adds every morph target times its weight to deltas[info->vertex_count], for dense and sparse files.
// The time is proportional to the deltas that the targets with a nonzero weight store.
static inline void mpk_apply_morphs(const mpk_file *file, const float *morph_weights, mpk_delta *deltas);
// Zeroes the elements of `deltas` that mpk_apply_morphs changes for the same weights, in similar time.
static inline void mpk_clear_morphs(const mpk_file *file, const float *morph_weights, mpk_delta *deltas);
