#include "target/rules/checker.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/memory.h"

#define MESSAGE_SIZE 512

void ak_check_at(ak_check *check, ak_location location) {
    check->location = location;
    check->op = NULL;
    check->name = NULL;
}

void ak_check_at_node(ak_check *check, const ak_node *node) {
    check->location = node->location;
    check->op = node->op->name;
    check->name = node->result_count > 0 ? node->results[0]->name : node->label;
}

void ak_check_at_value(ak_check *check, const ak_value *value) {
    if (value->producer != NULL) {
        ak_check_at_node(check, value->producer);
    } else {
        ak_check_at(check, value->location);
        check->op = value->is_constant ? "const" : NULL;
    }
    check->name = value->name;
}

static anekit_status add_finding(const ak_check *check, ak_chip_set chips, ak_level level,
                                 const char *message) {
    ak_findings *findings = check->findings;
    AK_TRY(
        ak_reserve(&findings->items, &findings->capacity, findings->count + 1, sizeof(ak_finding)));
    ak_finding finding = {check->rule, level, chips, check->location, check->op};
    finding.message = ak_arena_string(&findings->arena, message, strlen(message));
    if (check->name != NULL) {
        finding.name = ak_arena_string(&findings->arena, check->name, strlen(check->name));
    }
    if (finding.message == NULL || (check->name != NULL && finding.name == NULL)) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    findings->items[findings->count++] = finding;
    return ANEKIT_OK;
}

void ak_report_on(ak_check *check, ak_chip_set chips, ak_level level, const char *format, ...) {
    chips &= check->rule->chips;
    if ((chips & check->options.chips) == 0 || level < check->least) {
        return;
    }
    if (level > check->worst) {
        check->worst = level;
    }
    if (check->findings == NULL || check->status != ANEKIT_OK) {
        return;
    }
    char message[MESSAGE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    check->status = add_finding(check, chips, level, message);
}

ak_chip_set ak_report_excess(ak_check *check, ak_level level, const char *what, int64_t size,
                             int64_t (*limit)(const ak_chip *chip)) {
    ak_chip_set exceeded = 0;
    for (ak_chip_id first = 0; first < AK_CHIP_COUNT; first++) {
        int64_t most = limit(ak_chip_get(first));
        if (size <= most || (exceeded & AK_CHIP_BIT(first)) != 0) {
            continue;
        }
        ak_chip_set alike = 0;
        for (ak_chip_id id = first; id < AK_CHIP_COUNT; id++) {
            alike |= limit(ak_chip_get(id)) == most ? AK_CHIP_BIT(id) : 0;
        }
        ak_report_on(check, alike, level, "%s is %" PRId64 "; the limit is %" PRId64, what, size,
                     most);
        exceeded |= alike;
    }
    return exceeded;
}

ak_chip_set ak_chips_where(bool (*test)(const ak_chip *chip)) {
    ak_chip_set chips = 0;
    for (ak_chip_id id = 0; id < AK_CHIP_COUNT; id++) {
        chips |= test(ak_chip_get(id)) ? AK_CHIP_BIT(id) : 0;
    }
    return chips;
}

void *ak_check_alloc(ak_check *check, size_t count, size_t size) {
    void *memory = ak_alloc(count + 1, size);
    if (memory == NULL) {
        check->status = ANEKIT_OUT_OF_MEMORY;
    }
    return memory;
}

const anekit_type *ak_run_time_type(const ak_node *node, size_t index) {
    const ak_value *value = index < node->result_count
                                ? node->results[index]
                                : node->inputs[index - node->result_count].value;
    return ak_value_is_fixed(value) ? NULL : &value->array.type;
}
