/* Apple's own HWX for a program, through ANECCompile. */
#include <unistd.h>

#include "anekit/hwx_mac.h"
#include "base/arguments.h"
#include "base/checked.h"
#include "base/file.h"
#include "engines/ane/foundation.h"
#include "engines/ane/staging.h"
#include "passes/specialize.h"
#include "target/chip.h"

#define OUTPUT_FILE "model.hwx"

/* The last parameter is an optional block, which would get the compiler's diagnostics. */
static int (*compile_network)(ak_id options, ak_id flags, void *callback);

static anekit_status call_compiler(ak_staging *staging, const ak_chip *chip) {
    /* The compiler puts a file's name straight after its folder's. */
    const char *folder = ak_arena_format(&staging->arena, "%s/", staging->folder);
    if (folder == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    ak_ns_entry source[] = {{"NetworkSourceFileName", ak_ns_string(AK_STAGED_TEXT_FILE)},
                            {"NetworkSourcePath", ak_ns_string(folder)}};
    ak_id network = ak_ns_dictionary(source, AK_COUNT_OF(source));
    ak_ns_entry files[] = {{"InputNetworks", ak_ns_array(&network, 1)},
                           {"OutputFileName", ak_ns_string(OUTPUT_FILE)},
                           {"OutputFilePath", ak_ns_string(folder)}};
    ak_ns_entry target = {"TargetArchitecture", ak_ns_string(chip->architecture)};
    ak_id options = ak_ns_dictionary(files, AK_COUNT_OF(files));
    ak_id flags = ak_ns_dictionary(&target, 1);
    if (options == NULL || flags == NULL) {
        return ak_ns_fail("the compiler's options");
    }
    int code = compile_network(options, flags, NULL);
    if (code != 0) {
        return ak_fail(ANEKIT_FAILED,
                       "Apple's compiler refused the program for %s, with code %d. `anekit check` "
                       "may say why, and `anekit convert --legalize` may mend it",
                       chip->architecture, code);
    }
    return ANEKIT_OK;
}

static anekit_status compile_staged(ak_staging *staging, const ak_mil_program *program,
                                    const ak_chip *chip, anekit_hwx **out_hwx) {
    const char *temporary = ak_ns_text(ak_objc.temporary_folder());
    if (temporary == NULL) {
        return ak_ns_fail("a temporary folder");
    }
    /* Threads of one process take turns through the folder's lock. */
    staging->folder =
        ak_arena_format(&staging->arena, "%s/anekit-hwx-%ld", temporary, (long)getpid());
    staging->is_exclusive = true;
    if (staging->folder == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    staging->lock_path = ak_arena_format(&staging->arena, "%s.lock", staging->folder);
    const char *output = ak_path_join(&staging->arena, staging->folder, OUTPUT_FILE);
    if (staging->lock_path == NULL || output == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    AK_TRY(ak_staging_acquire(staging));
    AK_TRY(ak_staging_write(staging, program));
    AK_TRY(call_compiler(staging, chip));
    return ak_with_context(anekit_hwx_load(output, NULL, out_hwx),
                           "the output of Apple's compiler");
}

static anekit_status compile_graph(const ak_graph *graph, const ak_chip *chip,
                                   anekit_hwx **out_hwx) {
    ak_mil_program program;
    ak_mil_options spelling = {AK_DIALECT_1_3, .rename_reserved_ports = true};
    AK_TRY(ak_mil_print_graph(graph, spelling, &program));
    ak_staging staging = {0};
    void *pool = ak_objc.push_pool();
    anekit_status status = compile_staged(&staging, &program, chip, out_hwx);
    ak_objc.pop_pool(pool);
    ak_staging_free(&staging);
    ak_mil_program_free(&program);
    return status;
}

anekit_status anekit_hwx_compile_with_apple(const anekit_model *model,
                                            const anekit_compile_options *options,
                                            anekit_hwx **out_hwx) {
    static const ak_symbol symbol = {"ANECCompile", (void *)&compile_network};
    AK_REQUIRE(out_hwx);
    *out_hwx = NULL;
    AK_REQUIRE(model);
    anekit_compile_options chosen = options == NULL ? (anekit_compile_options){0} : *options;
    const ak_chip *chip = NULL;
    const anekit_function *function = NULL;
    AK_TRY(ak_chip_find(chosen.chip, &chip));
    AK_TRY(anekit_model_find_function(model, chosen.function, &function));
    AK_TRY(ak_with_context(ak_library_open(AK_LIBRARY_COMPILER, &symbol, 1),
                           "Apple's compiler is not available"));
    ak_graph *graph = NULL;
    ak_specialize_options shapes = {chosen.shapes, chosen.shape_count, .keep_constexpr = true};
    AK_TRY(ak_specialize(function, &shapes, &graph));
    anekit_status status = compile_graph(graph, chip, out_hwx);
    ak_graph_release(graph);
    return status;
}
