/* What people type or keep in a spreadsheet: tables of workloads, fitted costs, and the samples of
 * an activation. The input is given to each reader. */
#include <string.h>

#include "anekit/workloads.h"
#include "fuzz/files.h"

#define MOST_ROWS 2

static void plan(const anekit_workload *workload, const anekit_cost_model *costs) {
    anekit_plan *result = NULL;
    if (fuzz_try(anekit_workload_plan(workload, costs, &result))) {
        fuzz_expect(result->latency_us >= 0 && result->watts >= 0, "a plan's figures are numbers");
        fuzz_note_bytes(&result->latency_us, sizeof result->latency_us);
    }
    anekit_plan_free(result);
}

static void print_and_read(const anekit_workload_table *table) {
    anekit_data text = {0};
    anekit_workload_table *again = NULL;
    if (fuzz_try(anekit_workloads_print(table, &text))) {
        const char *path = fuzz_write("again.tsv", (fuzz_bytes){text.bytes, text.size});
        fuzz_expect(!fuzz_must(anekit_workloads_load(path, &again)) ||
                        again->row_count == table->row_count,
                    "a table survives printing");
    }
    anekit_workloads_free(again);
    anekit_data_free(&text);
}

static bool read_workloads(const char *path) {
    anekit_workload_table *table = NULL;
    if (!fuzz_try(anekit_workloads_load(path, &table))) {
        return false;
    }
    print_and_read(table);
    for (size_t row = 0; row < table->row_count && row < MOST_ROWS; row++) {
        plan(&table->rows[row], NULL);
    }
    anekit_workloads_free(table);
    return true;
}

static bool read_costs(const char *path) {
    anekit_cost_model *costs = NULL;
    if (!fuzz_try(anekit_cost_model_load(path, &costs))) {
        return false;
    }
    plan(&(anekit_workload){"a", "M4", .family = "conv", .params = "c=64 h=8 w=8 k=3"}, costs);
    anekit_cost_model_free(costs);
    return true;
}

/* A fit takes a thousand times as long as the reading. So two rows are added that contradict each
 * other, which stops it once every row has been read. */
static bool read_samples(const char *path) {
    static const uint8_t rows[] = "\n0,0\n0,1\n";
    fuzz_append("table", (fuzz_bytes){rows, sizeof rows - 1});
    anekit_activation table;
    return fuzz_try(anekit_activation_load(path, &table, NULL)) ||
           strstr(anekit_error_message(), "two values at") != NULL;
}

bool fuzz_target(fuzz_bytes input) {
    const char *path = fuzz_write("table", input);
    return read_workloads(path) || read_costs(path) || read_samples(path);
}
