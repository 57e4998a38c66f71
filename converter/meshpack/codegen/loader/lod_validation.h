// ---- Validation of levels of detail and meshlets ----

static inline mpk_error mpki_check_lods(const mpk_file *file, const mpki_span *indices) {
    uint64_t next_lod = 0, next_draw = 0;
    MPKI_REQUIRE(!file->mesh_lod_count || file->mesh_lod_count == file->mesh_count, DIRECTORY);
    MPKI_REQUIRE(!indices->count || indices->record_size == file->index_size, DIRECTORY);
    for (size_t mesh = 0; mesh < file->mesh_lod_count; mesh++) {
        const mpk_mesh_lods *levels = &file->mesh_lods[mesh];
        float previous_error = 0;
        MPKI_REQUIRE(levels->radius >= 0, VALUE);
        MPKI_REQUIRE(mpki_consume_range(&next_lod, levels->first_lod, levels->lod_count, file->lod_count), RANGE);
        for (size_t i = levels->first_lod; i < next_lod; i++) {
            const mpk_lod *lod = &file->lods[i];
            MPKI_REQUIRE(lod->error >= previous_error, VALUE);
            MPKI_REQUIRE(lod->draw_count &&
                         mpki_consume_range(&next_draw, lod->first_draw, lod->draw_count, file->lod_draw_count), RANGE);
            for (size_t j = lod->first_draw; j < next_draw; j++) MPKI_REQUIRE(file->lod_draws[j].mesh == mesh, RANGE);
            previous_error = lod->error;
        }
    }
    MPKI_REQUIRE(next_lod == file->lod_count && next_draw == file->lod_draw_count, RANGE);
    return mpki_check_draws(file, file->lod_draws, file->lod_draw_count, file->lod_indices, file->lod_index_count);
}

static inline mpk_error mpki_check_meshlet_indices(const mpk_file *file, const mpk_meshlet *meshlet,
                                                   const mpk_mesh *mesh) {
    const uint32_t *vertices = &file->meshlet_vertices[meshlet->first_vertex];
    const uint32_t *triangles = &file->meshlet_triangles[meshlet->first_triangle];
    for (uint32_t i = 0; i < meshlet->vertex_count; i++)
        MPKI_REQUIRE(vertices[i] >= mesh->first_vertex && vertices[i] - mesh->first_vertex < mesh->vertex_count, INDEX);
    for (uint32_t i = 0; i < meshlet->triangle_count; i++)
        for (int shift = 0; shift < 24; shift += 8)
            MPKI_REQUIRE((triangles[i] >> shift & 0xFF) < meshlet->vertex_count, INDEX);
    return MPK_OK;
}

static inline mpk_error mpki_check_meshlets(const mpk_file *file) {
    uint64_t next_meshlet = 0, next_vertex = 0, next_triangle = 0;
    MPKI_REQUIRE(!file->meshlet_range_count || file->meshlet_range_count == file->draw_count + file->lod_draw_count,
                 DIRECTORY);
    for (size_t i = 0; i < file->meshlet_range_count; i++) {
        const mpk_meshlet_range *range = &file->meshlet_ranges[i];
        const mpk_draw *draw = i < file->draw_count ? &file->draws[i] : &file->lod_draws[i - file->draw_count];
        const uint64_t first_triangle = next_triangle;
        MPKI_REQUIRE(mpki_consume_range(&next_meshlet, range->first_meshlet, range->meshlet_count,
                                        file->meshlet_count), RANGE);
        for (size_t j = range->first_meshlet; j < next_meshlet; j++) {
            const mpk_meshlet *meshlet = &file->meshlets[j];
            mpk_error error;
            MPKI_REQUIRE(meshlet->radius >= 0, VALUE);
            MPKI_REQUIRE(meshlet->vertex_count && meshlet->vertex_count <= MPK_MAX_MESHLET_VERTICES, RANGE);
            MPKI_REQUIRE(meshlet->triangle_count && meshlet->triangle_count <= MPK_MAX_MESHLET_TRIANGLES, RANGE);
            MPKI_REQUIRE(mpki_consume_range(&next_vertex, meshlet->first_vertex, meshlet->vertex_count,
                                            file->meshlet_vertex_count), RANGE);
            MPKI_REQUIRE(mpki_consume_range(&next_triangle, meshlet->first_triangle, meshlet->triangle_count,
                                            file->meshlet_triangle_count), RANGE);
            error = mpki_check_meshlet_indices(file, meshlet, &file->meshes[draw->mesh]);
            if (error) return error;
        }
        MPKI_REQUIRE((next_triangle - first_triangle) * 3 == draw->index_count, RANGE);
    }
    MPKI_REQUIRE(next_meshlet == file->meshlet_count && next_vertex == file->meshlet_vertex_count &&
                 next_triangle == file->meshlet_triangle_count, RANGE);
    return MPK_OK;
}
