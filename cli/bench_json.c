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

json_t *cli_bench_setup_json(const anekit_bench_info *setup) {
    return json_pack("{ss sb ss ss sf sf}", "engine", setup->engine, "measured_on_ane",
                     setup->is_ane, "chip", setup->chip, "size", setup->size, "time_s",
                     setup->seconds, "warm_up_s", setup->warm_up_seconds);
}

static void set_known(json_t *object, const char *key, double value) {
    json_object_set_new(object, key, value > 0 ? cli_json_number(value) : json_null());
}

static json_t *point_json(const anekit_measurement *point) {
    bool was_checked = point->runs > 0 || point->outcome == ANEKIT_OUTCOME_WRONG;
    json_t *object = json_object();
    cli_json_set_text(object, "id", point->id);
    cli_json_set_text(object, "label", point->label);
    cli_json_set_text(object, "family", point->family);
    cli_json_set_text(object, "params", point->params);
    cli_json_set_text(object, "engine", point->engine);
    cli_json_set_text(object, "oracle", point->oracle);
    cli_json_set_text(object, "outcome", anekit_outcome_name(point->outcome));
    cli_json_set_text(object, "message", point->message);
    json_object_set_new(object, "error", was_checked ? cli_json_number(point->error) : json_null());
    set_known(object, "tolerance", point->tolerance);
    set_known(object, "flops", point->flops);
    set_known(object, "latency_us", point->latency_us);
    set_known(object, "latency_low_us", point->latency_low_us);
    set_known(object, "latency_high_us", point->latency_high_us);
    json_object_set_new(object, "runs", json_integer(point->runs));
    set_known(object, "warm_up_s", point->warm_up_seconds);
    set_known(object, "watts", point->watts);
    cli_json_set_text(object, "power_problem", point->power_problem);
    set_known(object, "predicted_latency_us", point->predicted_us);
    cli_json_set_number(object, "predicted_watts", point->predicted_watts);
    return object;
}

json_t *cli_bench_result_json(const anekit_bench *bench, size_t experiment,
                              const anekit_conclusion *conclusion) {
    json_t *points = json_array();
    for (size_t i = 0; i < anekit_experiment_at(experiment).point_count; i++) {
        json_array_append_new(points, point_json(anekit_bench_point(bench, experiment, i)));
    }
    json_t *object = facts_json(experiment);
    cli_json_set_text(object, "measured", conclusion->measured);
    cli_json_set_text(object, "predicted", conclusion->predicted);
    json_object_set_new(object, "points", points);
    return object;
}
