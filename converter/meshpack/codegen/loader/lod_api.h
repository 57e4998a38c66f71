// ---- Levels of detail and meshlets ----

enum { MPK_MAX_MESHLET_VERTICES = 64, MPK_MAX_MESHLET_TRIANGLES = 124 };

// Returns the coarsest level of `mesh` whose error covers at most `max_pixels`; 0 if the mesh has no other.
// `matrix` is the instance's, or NULL for the identity. `distance` is the view-space depth of the nearest point
// of the instance, in world units. `vertical_fov` is in radians, and `viewport_height` in pixels.
static inline uint32_t mpk_select_lod(const mpk_file *file, uint32_t mesh, const mpk_affine *matrix, float distance,
                                      float vertical_fov, float viewport_height, float max_pixels);
// Returns the record of `level`, whose draws are in file->lod_draws and index file->lod_indices. Returns NULL
// for level 0, whose draws are in file->draws, and for a level that the mesh does not have.
static inline const mpk_lod *mpk_get_lod(const mpk_file *file, uint32_t mesh, uint32_t level);
// `draw` must point into file->draws or file->lod_draws. Returns NULL if the file has no meshlets.
static inline const mpk_meshlet_range *mpk_get_meshlet_range(const mpk_file *file, const mpk_draw *draw);
// Returns 1 only if every triangle of `meshlet` is a culled back face when seen from `eye`, in mesh space.
static inline int mpk_is_meshlet_backfacing(const mpk_meshlet *meshlet, const float eye[3]);
