// ---- Functions for `--transforms hierarchy`. A file without a hierarchy has no nodes and no properties. ----

// Both return the first node that matches, or NULL. A node's index is `node - file->nodes`.
static inline const mpk_node *mpk_find_node(const mpk_file *file, const char *name);
static inline const mpk_node *mpk_find_child(const mpk_file *file, const mpk_node *parent, const char *name);

// `group` is the `properties` field of a record, or the index of another group in file->properties; -1 is empty.
// Returns the member that has `name` and `type` (MPK_PROPERTY_...), or NULL.
static inline const mpk_property *mpk_find_property(const mpk_file *file, int32_t group, const char *name, int type);
// These return `fallback` if the member is absent or has another type. mpk_get_float also converts an integer.
static inline int mpk_get_bool(const mpk_file *file, int32_t group, const char *name, int fallback);
static inline int64_t mpk_get_int(const mpk_file *file, int32_t group, const char *name, int64_t fallback);
static inline double mpk_get_float(const mpk_file *file, int32_t group, const char *name, double fallback);
static inline const char *mpk_get_string(const mpk_file *file, int32_t group, const char *name, const char *fallback);
// Returns the node that the member refers to, or NULL.
static inline const mpk_node *mpk_get_node(const mpk_file *file, int32_t group, const char *name);
// Returns the index of a nested group, or -1.
static inline int32_t mpk_get_group(const mpk_file *file, int32_t group, const char *name);

// Fills local_matrices[node_count] at `seconds`, clamped to the clip's duration. A NULL clip gives the rest pose.
static inline void mpk_sample_nodes(const mpk_file *file, const mpk_clip *clip, float seconds,
                                    mpk_affine *local_matrices);
// Fills world_matrices[node_count]. Nodes that are attached to joints follow `skin_matrices`, the result of
// mpk_skin_matrices; if it is NULL, they follow their parents.
static inline void mpk_compute_node_matrices(const mpk_file *file, const mpk_affine *local_matrices,
                                             const mpk_affine *skin_matrices, mpk_affine *world_matrices);
// Fills instance_matrices[instance_count], which replace the matrices of file->instances when drawing.
static inline void mpk_compute_instance_matrices(const mpk_file *file, const mpk_affine *world_matrices,
                                                 mpk_affine *instance_matrices);
