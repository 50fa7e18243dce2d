#include "standin/framework/daemon.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/file.h"
#include "target/rules.h"

#define MAX_WEIGHT_BYTES ((int64_t)4 << 30)

const ak_chip *daemon_chip(void) {
    const ak_chip *chip = NULL;
    if (ak_chip_find(standin_text(STANDIN_CHIP), &chip) != ANEKIT_OK) {
        standin_violation("%s", anekit_error_message());
    }
    return chip;
}

const char *daemon_type_name(anekit_dtype dtype) {
    static const char *const names[AK_DTYPE_COUNT] = {
        [ANEKIT_FP16] = "Float16",
        [ANEKIT_FP32] = "Float32",
        [ANEKIT_INT8] = "Int8",
        [ANEKIT_UINT8] = "UInt8",
    };
    return names[dtype];
}

/* Apple's compiler gives no reason, so this one gives it only to the trace. */
static standin_fault refuse(standin_fault fault, const char *subject, const char *reason) {
    standin_trace(1, "refused: %s: %s", subject, reason);
    return fault;
}

static bool has_op(const ak_graph *function, const char *name, size_t length) {
    AK_EACH_NODE (node, &function->body) {
        if (strlen(node->op->name) == length && strncmp(node->op->name, name, length) == 0) {
            return true;
        }
    }
    return false;
}

bool daemon_uses_op(const ak_graph *function, standin_setting setting) {
    bool has_all = true;
    for (const char *item = standin_text(setting);; item++) {
        size_t length = strcspn(item, ",+");
        has_all = has_all && has_op(function, item, length);
        item += length;
        if (*item == '\0' || (*item == ',' && has_all)) {
            return has_all;
        }
        has_all = has_all || *item == ',';
    }
}

/* Every firm refusal counts, and so do the rules of spelling that only one user has reported. */
static bool is_fatal(const ak_finding *finding) {
    static const ak_rule_id spelling[] = {AK_RULE_T2, AK_RULE_T4, AK_RULE_T7, AK_RULE_T10};
    for (size_t i = 0; i < sizeof spelling / sizeof *spelling; i++) {
        if (finding->rule == ak_rule_get(spelling[i])) {
            return true;
        }
    }
    return finding->level == AK_ERROR && finding->rule->effect == AK_REFUSES;
}

static standin_fault fault_of(const ak_rule *rule) {
    if (strstr(rule->symptom, "error 10") != NULL) {
        return STANDIN_FAULT_INVALID_BUNDLE;
    }
    if (strstr(rule->symptom, "connection") != NULL) {
        return STANDIN_FAULT_COMPILER_CRASH;
    }
    bool is_invalid = rule->id[0] == 'T' || strstr(rule->symptom, "InvalidMILProgram") != NULL;
    return is_invalid ? STANDIN_FAULT_INVALID_MIL : STANDIN_FAULT_COMPILATION_FAILURE;
}

static standin_fault check_rules(const anekit_model *model, const ak_graph *function) {
    ak_check_options options = {
        .chips = AK_CHIP_BIT(daemon_chip()->id),
        .macos = (int)standin_number(STANDIN_SYSTEM_VERSION),
    };
    ak_findings findings = {0};
    if (ak_find_in_source(model, function, &options, &findings) != ANEKIT_OK ||
        ak_find_in_graph(function, &options, &findings) != ANEKIT_OK) {
        standin_violation("%s", anekit_error_message());
    }
    standin_fault fault = STANDIN_FAULT_NONE;
    for (size_t i = 0; i < findings.count && fault == STANDIN_FAULT_NONE; i++) {
        const ak_finding *finding = &findings.items[i];
        if (is_fatal(finding)) {
            fault = refuse(fault_of(finding->rule), finding->rule->id, finding->message);
        }
    }
    ak_findings_free(&findings);
    return fault;
}

static standin_fault check_ports(ak_value *const *ports, size_t count) {
    for (size_t i = 0; i < count; i++) {
        const anekit_type *type = &ports[i]->array.type;
        if (type->kind != ANEKIT_TENSOR || daemon_type_name(type->dtype) == NULL ||
            type->rank > AK_ANE_MAX_RANK || anekit_type_count(type) <= 0) {
            return refuse(STANDIN_FAULT_COMPILATION_FAILURE, ports[i]->name,
                          "a surface cannot hold its type");
        }
    }
    return STANDIN_FAULT_NONE;
}

static standin_fault check_function(const anekit_model *model, const ak_graph *function) {
    const ak_block *body = &function->body;
    standin_fault fault = check_rules(model, function);
    if (fault == STANDIN_FAULT_NONE) {
        fault = check_ports(body->params, body->param_count);
    }
    if (fault == STANDIN_FAULT_NONE) {
        fault = check_ports(body->outputs, body->output_count);
    }
    if (fault == STANDIN_FAULT_NONE && daemon_uses_op(function, STANDIN_REFUSE_OPS)) {
        fault = refuse(STANDIN_FAULT_COMPILATION_FAILURE, function->name, "REFUSE_OPS is set");
    }
    return fault;
}

/* The checks that macOS 27 makes before it reads the program. */
static standin_fault verify_bundle(const char *folder) {
    struct stat facts;
    if (lstat(folder, &facts) != 0 || !S_ISDIR(facts.st_mode) || standin_survey(folder).links > 0) {
        return refuse(STANDIN_FAULT_INVALID_BUNDLE, folder, "it is missing, or has a link");
    }
    standin_path weights = standin_join(folder, "weights/weight.bin");
    if (stat(weights.text, &facts) == 0 && facts.st_size >= MAX_WEIGHT_BYTES) {
        return refuse(STANDIN_FAULT_INVALID_BUNDLE, weights.text, "it has 4 GiB or more");
    }
    return STANDIN_FAULT_NONE;
}

static standin_path entry_of(const char *identifier) {
    return standin_join(standin_cache_folder().text, identifier);
}

bool daemon_write(const char *folder, const char *name, const void *bytes, size_t size) {
    standin_path path = standin_join(folder, name);
    standin_path parent = path;
    *strrchr(parent.text, '/') = '\0';
    FILE *file = ak_make_folders(parent.text) == ANEKIT_OK ? fopen(path.text, "wb") : NULL;
    if (file == NULL) {
        return false;
    }
    bool is_written = size == 0 || fwrite(bytes, size, 1, file) == 1;
    return fclose(file) == 0 && is_written;
}

static void copy_once(const char *source, const char *target, const char *name) {
    if (ak_path_exists(standin_join(target, name).text)) {
        return;
    }
    ak_bytes *file = NULL;
    if (ak_bytes_map(standin_join(source, name).text, &file) != ANEKIT_OK ||
        !daemon_write(target, name, file->data, file->size)) {
        standin_violation("cannot copy %s from %s into the cache", name, source);
    }
    ak_bytes_release(file);
}

/* An entry is a copy of the files. It appears whole, since another process may be looking for it.
 */
static void store(const anekit_model *model, const char *folder, const char *identifier) {
    standin_path draft = entry_of("draft-XXXXXX");
    if (mkdtemp(draft.text) == NULL) {
        standin_violation("cannot make %s", draft.text);
    }
    copy_once(folder, draft.text, "model.mil");
    for (size_t i = 0; i < model->function_count; i++) {
        const ak_graph *function = model->functions[i];
        for (size_t id = 0; id < function->value_count; id++) {
            const char *path = function->values[id]->blob.path;
            if (path != NULL) {
                copy_once(folder, draft.text, path + strlen("@model_path/"));
            }
        }
    }
    if (rename(draft.text, entry_of(identifier).text) != 0) {
        standin_remove(draft.text);
    }
}

standin_fault daemon_compile(const char *folder, const char *identifier) {
    STANDIN_ADD(compiles, 1);
    standin_fault fault = standin_is_macos_27() ? verify_bundle(folder) : STANDIN_FAULT_NONE;
    if (fault != STANDIN_FAULT_NONE) {
        return fault;
    }
    anekit_model *model = NULL;
    if (anekit_model_load(standin_join(folder, "model.mil").text, NULL, &model) != ANEKIT_OK) {
        return refuse(STANDIN_FAULT_INVALID_MIL, "the staged files", anekit_error_message());
    }
    for (size_t i = 0; i < model->function_count && fault == STANDIN_FAULT_NONE; i++) {
        fault = check_function(model, model->functions[i]);
    }
    if (fault == STANDIN_FAULT_NONE && !daemon_has(identifier)) {
        store(model, folder, identifier);
    }
    anekit_model_free(model);
    return fault;
}

bool daemon_has(const char *identifier) {
    return ak_path_exists(entry_of(identifier).text);
}

void daemon_purge(const char *identifier) {
    standin_remove(entry_of(identifier).text);
}

anekit_model *daemon_fetch(const char *identifier) {
    anekit_model *model = NULL;
    return anekit_model_load(entry_of(identifier).text, NULL, &model) == ANEKIT_OK ? model : NULL;
}
