/* A training run's folder. A tiny run takes a step, is tampered with, and is resumed. The parts are
 * JSON to merge into the checkpoint's record, whose checksum is made anew, and metrics.jsonl. */
#include "formats/json.h"
#include "formats/json_write.h"
#include "fuzz/files.h"
#include "train/run/record.h"
#include "train/run/snapshot.h"

enum {
    WIDTH = 8,
    VOCABULARY = 8,
    CONTEXT = 4,
    /* Three norms, the embedding, seven matrices and the rotary tables. */
    WEIGHTS = 3 * WIDTH + VOCABULARY * WIDTH + 7 * WIDTH * WIDTH + CONTEXT * WIDTH
};

static anekit_training_options write_inputs(void) {
    static const int32_t llama2c_header[] = {WIDTH, WIDTH, 1, 1, 1, VOCABULARY, CONTEXT};
    static const uint16_t tokens[] = {1, 2, 3, 4, 5, 6, 7, 0, 1, 2, 3, 4, 5, 6, 7, 0, 1, 2, 3, 4};
    const char *model =
        fuzz_write("model.bin", (fuzz_bytes){(const void *)llama2c_header, sizeof llama2c_header});
    fuzz_append_weights("model.bin", WEIGHTS * sizeof(float));
    return (anekit_training_options){
        .trainer = {.model = model, .sequence = CONTEXT, .batch = 1, .engine = "cpu", .threads = 1},
        .folder = fuzz_path("run"),
        .data = fuzz_write("tokens.bin", (fuzz_bytes){(const void *)tokens, sizeof tokens}),
        .validation_share = 0.3,
        .accumulate = 1,
    };
}

static bool train(const anekit_training_options *options, anekit_training **out_training) {
    if (!fuzz_try(anekit_training_open(options, out_training)) ||
        !fuzz_try(anekit_training_run(*out_training, NULL, NULL))) {
        return false;
    }
    double loss = anekit_training_progress(*out_training).update.loss;
    fuzz_note_bytes(&loss, sizeof loss);
    return true;
}

static bool tamper(const anekit_training *training, json_t *changes) {
    ak_text text = {0};
    json_t *record = NULL;
    bool is_saved =
        fuzz_must(ak_record_write(training, &text)) && fuzz_must(ak_record_parse(&text, &record));
    if (is_saved) {
        bool is_merged = json_object_update_recursive(record, changes) == 0;
        text.size = 0;
        is_saved = fuzz_must(ak_json_append_line(&text, is_merged ? record : NULL, 0)) &&
                   fuzz_must(ak_snapshot_save(training->folder.files[AK_RUN_CHECKPOINT],
                                              &training->trainer->parameters, &text));
    }
    json_decref(record);
    ak_text_free(&text);
    return is_saved;
}

static bool tamper_and_resume(json_t *changes, fuzz_bytes metrics) {
    anekit_training_options options = write_inputs();
    anekit_training *training = NULL;
    options.steps = 1;
    bool is_ready = train(&options, &training) && tamper(training, changes);
    anekit_training_free(training);
    training = NULL;
    if (is_ready) {
        (void)fuzz_write("run/metrics.jsonl", metrics);
    }
    options.steps = 2;
    options.folder_use = ANEKIT_FOLDER_RESUME;
    bool is_accepted = is_ready && train(&options, &training);
    anekit_training_free(training);
    return is_accepted;
}

bool fuzz_target(fuzz_bytes input) {
    fuzz_bytes part = fuzz_next_part(&input);
    json_t *changes = NULL;
    bool is_accepted =
        fuzz_try(ak_json_parse(part.data, part.size, 0, &changes, &(json_error_t){0})) &&
        json_is_object(changes) && tamper_and_resume(changes, input);
    json_decref(changes);
    return is_accepted;
}
