/* plan --html: the page of cli/plan_page, with the plan in it as JSON. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "check.h"
#include "plan.h"

#define DATA_MARK "@PLAN@"

/* Made by cmake/plan_page.cmake. */
extern const unsigned char cli_plan_page[];

/* The last part of the path, so that a shared page does not tell where the model was kept. */
static json_t *title_json(const char *path) {
    size_t end = strlen(path);
    while (end > 1 && path[end - 1] == '/') {
        end--;
    }
    size_t start = end;
    while (start > 0 && path[start - 1] != '/') {
        start--;
    }
    char *name = cli_format("%.*s", (int)(end - start), path + start);
    json_t *title = cli_json_text(name);
    free(name);
    return title;
}

static cli_exit add_findings(const cli_planned *planned, json_t *document) {
    const anekit_compile_options *chosen = &planned->model->options;
    anekit_check_options options = {
        .chip = planned->plan->chip,
        .function = chosen->function,
        .shapes = chosen->shapes,
        .shape_count = chosen->shape_count,
        .as_written = true, /* only the findings are wanted, and they are the same either way */
    };
    anekit_check_report *report = NULL;
    CLI_TRY(cli_check(anekit_check(planned->model->model, &options, &report)));
    json_t *findings = json_array();
    json_t *rules = json_object();
    for (size_t i = 0; i < report->finding_count; i++) {
        const anekit_rule *rule = &report->findings[i].rule;
        json_array_append_new(findings, cli_json_finding(&report->findings[i]));
        json_object_set_new(rules, rule->id, json_string(rule->statement));
    }
    anekit_check_report_free(report);
    json_object_set_new(document, "findings", findings);
    json_object_set_new(document, "rules", rules);
    return CLI_DONE;
}

/* In JSON these characters stand only inside strings, where an escape means the same. With them
 * gone, no name can end the script element or open a comment. */
static char *escape_markup(const char *json) {
    static const char markup[] = "<>&";
    size_t size = 1;
    for (const char *at = json; *at != '\0'; at++) {
        size += strchr(markup, *at) != NULL ? strlen("\\u003c") : 1;
    }
    char *escaped = cli_alloc(size, 1);
    size_t length = 0;
    for (const char *at = json; *at != '\0'; at++) {
        if (strchr(markup, *at) != NULL) {
            length += (size_t)snprintf(escaped + length, size - length, "\\u%04x", *at);
        } else {
            escaped[length++] = *at;
        }
    }
    return escaped;
}

static cli_exit write_page(const json_t *document, const char *path) {
    char *json = json_dumps(document, JSON_COMPACT | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(9));
    if (json == NULL) {
        return cli_failed("out of memory");
    }
    char *data = escape_markup(json);
    const char *frame = (const char *)cli_plan_page;
    const char *mark = strstr(frame, DATA_MARK);
    char *page = cli_format("%.*s%s%s", (int)(mark - frame), frame, data, mark + strlen(DATA_MARK));
    cli_exit result = cli_check(anekit_file_write(path, page, strlen(page)));
    free(page);
    free(data);
    free(json);
    return result;
}

cli_exit cli_plan_write_page(const cli_planned *planned, const char *path) {
    json_t *document = cli_plan_json(planned);
    json_object_set_new(document, "model", title_json(planned->path));
    json_object_set_new(document, "version", json_string(anekit_version()));
    cli_exit result = add_findings(planned, document);
    if (result == CLI_DONE) {
        result = write_page(document, path);
    }
    json_decref(document);
    return result;
}
