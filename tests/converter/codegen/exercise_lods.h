// Accesses the levels of detail and the meshlets of an open file. Included by exercise_loader.c.

static void exercise_meshlets(const mpk_file *file, const mpk_draw *draw) {
    const mpk_meshlet_range *range = mpk_get_meshlet_range(file, draw);
    const mpk_mesh *mesh = &file->meshes[draw->mesh];
    const float eye[3] = {1, 2, 3};
    size_t triangle_count = 0;
    if (!range) return;
    ACCESS_RECORDS(meshlets, meshlet_count, range->first_meshlet, range->meshlet_count);
    for (size_t i = 0; i < range->meshlet_count; i++) {
        const mpk_meshlet *meshlet = &file->meshlets[range->first_meshlet + i];
        ACCESS_RECORDS(meshlet_vertices, meshlet_vertex_count, meshlet->first_vertex, meshlet->vertex_count);
        ACCESS_RECORDS(meshlet_triangles, meshlet_triangle_count, meshlet->first_triangle, meshlet->triangle_count);
        sink = (uint8_t)mpk_is_meshlet_backfacing(meshlet, eye);
        for (size_t j = 0; j < 3 * meshlet->triangle_count; j++) {
            const uint32_t corner = file->meshlet_triangles[meshlet->first_triangle + j / 3] >> j % 3 * 8 & 0xFF;
            assert(corner < meshlet->vertex_count);
            assert(file->meshlet_vertices[meshlet->first_vertex + corner] - mesh->first_vertex < mesh->vertex_count);
        }
        triangle_count += meshlet->triangle_count;
    }
    assert(3 * triangle_count == draw->index_count);
}

static void exercise_lods(const mpk_file *file) {
    mpk_file lod_view = *file;
    lod_view.indices = file->lod_indices;
    lod_view.index_count = file->lod_index_count;
    for (size_t i = 0; i < file->draw_count; i++) exercise_meshlets(file, &file->draws[i]);
    for (uint32_t mesh = 0; mesh < file->mesh_count; mesh++) {
        const mpk_lod *lod;
        uint32_t level = 1;
        for (; (lod = mpk_get_lod(file, mesh, level)) != NULL; level++) {
            ACCESS_RECORDS(lod_draws, lod_draw_count, lod->first_draw, lod->draw_count);
            for (size_t i = 0; i < lod->draw_count; i++) {
                exercise_draw(&lod_view, &file->lod_draws[lod->first_draw + i]);
                exercise_meshlets(file, &file->lod_draws[lod->first_draw + i]);
            }
        }
        assert(mpk_select_lod(file, mesh, &file->instances[0].matrix, 1e4f, 1, 1080, 1) < level);
    }
}
