/* anekit hwx patch: sets fields by name, or puts in an activation table. */
#include <ctype.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "hwx.h"

static const cli_option output_option = {"output", CLI_TEXT,           "FILE", "the file to write",
                                         'o',      .is_required = true};
static const cli_option table_option = {
    "table", CLI_TEXT, "FILE", "make this table, or a fit to these samples, the task's activation"};

static cli_exit default_task(const cli_args *args, const anekit_hwx *hwx, size_t *out_task) {
    size_t count = anekit_hwx_describe(hwx).task_count;
    if (count > 1 && !cli_given(args, &cli_task_option)) {
        return cli_bad_input("the program has %zu tasks; say which with --task N", count);
    }
    *out_task = (size_t)cli_integer(args, &cli_task_option, 0);
    return CLI_DONE;
}

static cli_exit apply(const cli_args *args, anekit_hwx *hwx, const char *change) {
    char *end = NULL;
    size_t task = strtoull(change, &end, 10);
    bool names_task = isdigit((unsigned char)change[0]) && *end == ':';
    const char *name = names_task ? end + 1 : change;
    const char *equals = strchr(name, '=');
    if (equals == NULL) {
        return cli_bad_input("a change is FIELD=VALUE or TASK:FIELD=VALUE, not '%s'", change);
    }
    if (!names_task) {
        CLI_TRY(default_task(args, hwx, &task));
    }
    char *field = cli_format("%.*s", (int)(equals - name), name);
    anekit_status status = anekit_hwx_set_field(hwx, task, field, equals + 1);
    free(field);
    return cli_check(status);
}

static cli_exit put_table(const cli_args *args, anekit_hwx *hwx, anekit_activation_error *error) {
    size_t task = 0;
    anekit_activation table;
    CLI_TRY(default_task(args, hwx, &task));
    CLI_TRY(cli_check(anekit_activation_load(cli_text(args, &table_option), &table, error)));
    return cli_check(anekit_hwx_set_table(hwx, task, &table));
}

static cli_exit patch(const cli_args *args, anekit_hwx *hwx) {
    anekit_activation_error error = {0};
    if (cli_given(args, &table_option)) {
        CLI_TRY(put_table(args, hwx, &error));
    }
    for (int i = 1; i < args->operand_count; i++) {
        CLI_TRY(apply(args, hwx, args->operands[i]));
    }
    CLI_TRY(cli_check(anekit_hwx_save(hwx, cli_text(args, &output_option))));
    if (cli_given(args, &cli_json_option)) {
        return cli_print_json(json_pack("{so si so}", "output",
                                        cli_json_text(cli_text(args, &output_option)), "changes",
                                        args->operand_count - 1, "fit", cli_json_fit(&error)));
    }
    cli_print_fit(&error);
    return CLI_DONE;
}

static cli_exit run(const cli_args *args) {
    anekit_hwx *hwx = NULL;
    CLI_TRY(cli_hwx_open(args, 0, &hwx));
    cli_exit result = patch(args, hwx);
    anekit_hwx_free(hwx);
    return result;
}

static const cli_option *const options[] = {
    &output_option, &cli_task_option, &table_option, &cli_generation_option, &cli_json_option, NULL,
};

const cli_command cli_hwx_patch_command = {
    .name = "hwx patch",
    .operands = "FILE [[TASK:]FIELD=VALUE]...",
    .min_operands = 1,
    .max_operands = INT_MAX,
    .summary = "Set fields of an HWX program by name, or put in an activation table",
    .details =
        "FIELD is a name that 'hwx dump --all' shows, or a register's address such as 0x4904.\n"
        "For example: anekit hwx patch in.hwx ne.activation=relu ne.scale=0.5 -o out.hwx\n"
        "A patched program may hang real hardware; try it with 'anekit run' first.",
    .options = options,
    .run = run,
};
