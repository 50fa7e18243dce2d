#include "formats/mil_names.h"

#include <string.h>

#include "base/checked.h"
#include "formats/mil_lexer.h"
#include "ir/names.h"

static bool is_valid(const char *name, bool allow_reserved) {
    for (const char *at = name; *at != '\0'; at++) {
        if (!ak_mil_continues_name(*at)) {
            return false;
        }
    }
    return ak_mil_starts_name(name[0]) && (allow_reserved || !ak_name_is_reserved(name));
}

static char *make_valid(ak_arena *arena, const char *name) {
    char *valid = ak_arena_format(arena, "%s%s%s", ak_mil_starts_name(name[0]) ? "" : "var_", name,
                                  ak_name_is_reserved(name) ? "_" : "");
    for (char *at = valid; at != NULL && *at != '\0'; at++) {
        if (!ak_mil_continues_name(*at)) {
            *at = '_';
        }
    }
    return valid;
}

anekit_status ak_mil_choose_name(ak_mil_names *names, const char *wanted, bool allow_reserved,
                                 const char **out_name) {
    const char *stem = is_valid(wanted, allow_reserved) ? wanted : make_valid(names->arena, wanted);
    const char *name = stem;
    while (name != NULL && (!is_valid(name, allow_reserved) ||
                            ak_name_map_get(&names->taken, name, strlen(name)) != NULL)) {
        name = ak_arena_format(names->arena, "%s_%zu", stem, ++names->next_suffix);
    }
    if (name == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    *out_name = name;
    return ak_name_map_put(&names->taken, name, strlen(name), (void *)name);
}

typedef struct value_group {
    ak_value *const *values;
    size_t count;
    bool allow_reserved;
} value_group;

static anekit_status name_group(ak_mil_names *names, const value_group *group, bool valid_only,
                                const char **chosen) {
    for (size_t i = 0; i < group->count; i++) {
        const ak_value *value = group->values[i];
        if (chosen[value->id] == NULL &&
            (!valid_only || is_valid(value->name, group->allow_reserved))) {
            AK_TRY(
                ak_mil_choose_name(names, value->name, group->allow_reserved, &chosen[value->id]));
        }
    }
    return ANEKIT_OK;
}

static anekit_status name_groups(ak_mil_names *names, const value_group *groups, size_t count,
                                 const char **chosen) {
    for (size_t i = 0; i < count; i++) {
        AK_TRY(name_group(names, &groups[i], true, chosen));
    }
    for (size_t i = 0; i < count; i++) {
        AK_TRY(name_group(names, &groups[i], false, chosen));
    }
    return ANEKIT_OK;
}

anekit_status ak_mil_name_values(const ak_graph *graph, bool allow_reserved_ports, ak_arena *arena,
                                 const char ***out_names) {
    *out_names = (const char **)ak_arena_alloc(arena, graph->value_count + 1, sizeof(char *));
    if (*out_names == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    const value_group groups[] = {
        {graph->body.params, graph->body.param_count, allow_reserved_ports},
        {graph->body.outputs, graph->body.output_count, allow_reserved_ports},
        {graph->values, graph->value_count, false},
    };
    ak_mil_names names = {.arena = arena};
    anekit_status status = name_groups(&names, groups, AK_COUNT_OF(groups), *out_names);
    ak_name_map_free(&names.taken);
    return status;
}
