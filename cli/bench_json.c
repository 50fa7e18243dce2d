/* The experiments as JSON. */
#include "bench.h"

static json_t *facts_json(size_t experiment) {
    anekit_experiment facts = anekit_experiment_at(experiment);
    return json_pack("{ss ss ss}", "name", facts.name, "title", facts.title, "published",
                     facts.published);
}

json_t *cli_bench_list_json(void) {
    json_t *list = json_array();
    for (size_t i = 0; anekit_experiment_at(i).name != NULL; i++) {
        json_array_append_new(list, facts_json(i));
    }
    return json_pack("{so}", "experiments", list);
}

json_t *cli_bench_setup_json(const anekit_bench_setup *setup) {
    return json_pack("{ss sb ss ss sf sf}", "engine", setup->engine, "measured_on_ane",
                     setup->is_ane, "chip", setup->chip, "size", setup->size, "time_s",
                     setup->seconds, "warm_up_s", setup->warm_up_seconds);
}

static void set_text(json_t *object, const char *key, const char *text) {
    json_object_set_new(object, key, cli_json_text(text));
}

static void set_known(json_t *object, const char *key, double value) {
    json_object_set_new(object, key, value > 0 ? cli_json_number(value) : json_null());
}

static json_t *point_json(const anekit_measurement *point) {
    bool was_checked = point->runs > 0 || point->outcome == ANEKIT_OUTCOME_WRONG;
    json_t *object = json_object();
    set_text(object, "id", point->id);
    set_text(object, "label", point->label);
    set_text(object, "family", point->family);
    set_text(object, "params", point->params);
    set_text(object, "engine", point->engine);
    set_text(object, "oracle", point->oracle);
    set_text(object, "outcome", anekit_outcome_name(point->outcome));
    set_text(object, "message", point->message);
    json_object_set_new(object, "error", was_checked ? cli_json_number(point->error) : json_null());
    set_known(object, "tolerance", point->tolerance);
    set_known(object, "flops", point->flops);
    set_known(object, "latency_us", point->latency_us);
    set_known(object, "latency_low_us", point->low_us);
    set_known(object, "latency_high_us", point->high_us);
    json_object_set_new(object, "runs", json_integer(point->runs));
    set_known(object, "warm_up_s", point->warm_up_seconds);
    set_known(object, "watts", point->watts);
    set_text(object, "power_problem", point->power_problem);
    set_known(object, "predicted_latency_us", point->predicted_us);
    json_object_set_new(object, "predicted_watts", cli_json_number(point->predicted_watts));
    return object;
}

json_t *cli_bench_result_json(const anekit_bench *bench, size_t experiment,
                              const anekit_conclusion *conclusion) {
    json_t *points = json_array();
    for (size_t i = 0; i < anekit_experiment_at(experiment).point_count; i++) {
        json_array_append_new(points, point_json(anekit_bench_point(bench, experiment, i)));
    }
    json_t *object = facts_json(experiment);
    set_text(object, "measured", conclusion->measured);
    set_text(object, "predicted", conclusion->predicted);
    json_object_set_new(object, "points", points);
    return object;
}
