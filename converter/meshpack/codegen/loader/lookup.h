// ---- Record lookup ----

static inline const char *mpk_string(const mpk_file *file, mpk_str string) { return file->strings + string; }

// Returns the first of `count` records whose first member, an mpk_str, is `name`; or NULL.
static inline const void *mpki_find_named_record(const mpk_file *file, const void *records, size_t count,
                                                 size_t record_size, const char *name) {
    for (size_t i = 0; i < count; i++) {
        const void *record = (const uint8_t *)records + i * record_size;
        if (strcmp(mpk_string(file, *(const mpk_str *)record), name) == 0) return record;
    }
    return NULL;
}

static inline const mpk_attribute *mpk_find_attribute(const mpk_file *file, const char *name) {
    return (const mpk_attribute *)mpki_find_named_record(file, file->attributes, file->attribute_count,
                                                         sizeof(mpk_attribute), name);
}

static inline const mpk_material_extension *mpk_get_material_extension(const mpk_file *file,
                                                                       const mpk_material *material) {
    static const mpk_material_extension defaults = {0, 0.0f, 1.5f, 0, {0, 0, 0}, 0, 0};
    return file->material_extension_count ? &file->material_extensions[material - file->materials] : &defaults;
}

static inline const mpk_texture *mpki_find_slot(const mpk_texture *textures, size_t first, size_t count, int slot) {
    for (size_t i = first; i < first + count; i++)
        if (textures[i].slot == slot) return &textures[i];
    return NULL;
}

static inline const mpk_texture *mpk_find_texture(const mpk_file *file, const mpk_material *material, int slot) {
    const mpk_material_extension *extension;
    if (slot < MPK_SLOT_OCCLUSION)
        return mpki_find_slot(file->textures, material->first_texture, material->texture_count, slot);
    extension = mpk_get_material_extension(file, material);
    return mpki_find_slot(file->extension_textures, extension->first_texture, extension->texture_count, slot);
}

static inline const mpk_clip *mpk_find_clip(const mpk_file *file, const char *name) {
    return (const mpk_clip *)mpki_find_named_record(file, file->clips, file->clip_count, sizeof(mpk_clip), name);
}
