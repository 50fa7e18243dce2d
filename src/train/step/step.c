/* Creates a step: chooses its engine and compiles its chain. */
#include <inttypes.h>
#include <string.h>

#include "base/arguments.h"
#include "base/checked.h"
#include "base/memory.h"
#include "runtime/engines.h"
#include "train/step/step_state.h"

#define MOST_TOKENS (1 << 24)

/* The queue's default is for inference. One layer of a large batch can take longer. */
#define SECONDS_FOR_ONE_RUN 3600

anekit_status ak_step_add_note(ak_step *step, const char *note) {
    AK_TRY(note != NULL ? ANEKIT_OK : ANEKIT_OUT_OF_MEMORY);
    for (size_t i = 0; i < step->note_count; i++) {
        if (strcmp(step->notes[i], note) == 0) {
            return ANEKIT_OK;
        }
    }
    AK_TRY(ak_arena_reserve(&step->arena, (void *)&step->notes, &step->note_capacity,
                            step->note_count + 1, sizeof(char *)));
    step->notes[step->note_count++] = note;
    return ANEKIT_OK;
}

static anekit_status note_failure(ak_step *step, const char *consequence) {
    return ak_step_add_note(
        step, ak_arena_format(&step->arena, "%s, because %s", consequence, anekit_error_message()));
}

static anekit_status note_placement(ak_step *step) {
    for (size_t i = 0; i < step->chain.section_count * AK_DIRECTIONS; i++) {
        const anekit_program *program =
            step->chain.sections[i / AK_DIRECTIONS].programs[i % AK_DIRECTIONS];
        for (size_t note = 0; note < anekit_program_note_count(program); note++) {
            const char *text = anekit_program_note(program, note);
            AK_TRY(ak_step_add_note(step, ak_arena_string(&step->arena, text, strlen(text))));
        }
    }
    return ANEKIT_OK;
}

static anekit_status compile_chain(ak_step *step) {
    ak_chain_release(&step->chain);
    AK_TRY(ak_chain_build(&step->chain, &step->model, step->splits_layers));
    return ak_chain_compile(&step->chain, &step->compile, &step->counters.compiles);
}

static bool is_refusal(const ak_step *step, anekit_status status) {
    return status != ANEKIT_OK && status != ANEKIT_OUT_OF_MEMORY &&
           step->model.dtype == ANEKIT_FP16;
}

/* Whole layers, then their halves, and only then ops on the CPU. */
static anekit_status compile_with_fallbacks(ak_step *step) {
    anekit_status status = compile_chain(step);
    if (is_refusal(step, status) && !step->splits_layers) {
        AK_TRY(note_failure(step, "each layer runs as two programs"));
        step->splits_layers = true;
        status = compile_chain(step);
    }
    if (is_refusal(step, status) && step->may_use_cpu) {
        step->compile.engine = "auto";
        status = compile_chain(step);
    }
    return status;
}

static anekit_status prepare_chain(ak_step *step) {
    anekit_status status = compile_with_fallbacks(step);
    if (status == ANEKIT_OK) {
        status = ak_chain_bind(&step->chain, &step->model);
    }
    if (status != ANEKIT_OK) {
        ak_chain_release(&step->chain);
        return status;
    }
    return note_placement(step);
}

anekit_status ak_step_rescale_stream(ak_step *step, double scale) {
    AK_TRY(ak_step_settle(step));
    step->model.stream_scale = scale;
    step->state.stream_scale = scale;
    AK_TRY(prepare_chain(step));
    return ak_step_add_note(
        step, ak_arena_format(&step->arena, "the residual stream is divided by %g to fit in fp16",
                              1 / scale));
}

static anekit_status describe_model(const ak_parameters *parameters, const ak_step_options *options,
                                    bool is_on_cpu, ak_section_options *out_model) {
    int64_t context = parameters->config.context;
    if (options->sequence < 1 || options->sequence > context) {
        return ak_fail(ANEKIT_INVALID_ARGUMENT,
                       "a sequence has %" PRId64 " tokens, but this model takes from 1 to %" PRId64,
                       options->sequence, context);
    }
    if (options->batch < 1 || options->batch > MOST_TOKENS / options->sequence) {
        return ak_fail(ANEKIT_INVALID_ARGUMENT,
                       "a batch has %" PRId64 " sequences, but must have from 1 to %" PRId64,
                       options->batch, MOST_TOKENS / options->sequence);
    }
    AK_TRY(ak_check_memory(options->sequence * options->sequence * (int64_t)sizeof(float),
                           "attention over so long a sequence"));
    *out_model = (ak_section_options){.parameters = parameters,
                                      .sequence = options->sequence,
                                      .batch = options->batch,
                                      .dtype = is_on_cpu ? ANEKIT_FP32 : ANEKIT_FP16,
                                      .stream_scale = 1,
                                      .recomputes = options->recomputes};
    return ANEKIT_OK;
}

static anekit_status check_loss_scale(double scale) {
    if (!ak_is_loss_scale(scale)) {
        return ak_fail(ANEKIT_INVALID_ARGUMENT,
                       "the loss scale is %g, but must be a power of two from 2^-10 to 2^30",
                       scale);
    }
    return ANEKIT_OK;
}

static anekit_status choose_engine(ak_step *step, const ak_step_options *options) {
    AK_TRY(ak_check_threads(options->threads));
    const ak_chip *chip = NULL;
    ak_engine_choice choice;
    AK_TRY(ak_chip_find(options->chip, &chip));
    AK_TRY(ak_engine_choose(options->engine, &choice));
    if (choice.has_excuse) {
        AK_TRY(note_failure(step, "training runs on cpu"));
    }
    step->engine = choice.engine->name;
    step->may_use_cpu = choice.is_automatic;
    step->compile = (anekit_compile_options){
        .engine = step->engine, .threads = options->threads, .chip = chip->name};
    return describe_model(step->parameters, options, choice.engine == &ak_cpu_engine, &step->model);
}

static anekit_status start(ak_step *step, const ak_step_options *options) {
    AK_TRY(choose_engine(step, options));
    bool is_half = step->model.dtype == ANEKIT_FP16;
    step->state =
        (ak_step_state){.loss_scale = is_half ? AK_FIRST_LOSS_SCALE : 1, .stream_scale = 1};
    step->adjusts_loss_scale = is_half && options->loss_scale == 0;
    if (options->loss_scale != 0) {
        AK_TRY(check_loss_scale(options->loss_scale));
        step->state.loss_scale = options->loss_scale;
    }
    AK_TRY(ak_pool_acquire(options->threads, &step->pool));
    if (is_half) {
        AK_TRY(anekit_queue_create(&(anekit_queue_options){.time_limit = SECONDS_FOR_ONE_RUN},
                                   &step->queue));
    }
    AK_TRY(prepare_chain(step));
    int64_t count = (options->batch * options->sequence + 1) * step->parameters->config.width;
    step->rows = ak_alloc((size_t)count, sizeof(float));
    return step->rows != NULL ? ANEKIT_OK : ANEKIT_OUT_OF_MEMORY;
}

anekit_status ak_step_create(ak_parameters *parameters, const ak_step_options *options,
                             ak_step **out_step) {
    *out_step = NULL;
    ak_step *step = ak_alloc(1, sizeof *step);
    if (step == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    *step = (ak_step){
        .parameters = parameters, .sum = options->sum, .sum_context = options->sum_context};
    anekit_status status = start(step, options);
    if (status != ANEKIT_OK) {
        ak_step_free(step);
        return status;
    }
    *out_step = step;
    return ANEKIT_OK;
}

void ak_step_free(ak_step *step) {
    if (step == NULL) {
        return;
    }
    anekit_queue_free(step->queue);
    ak_chain_release(&step->chain);
    ak_pool_release(step->pool);
    ak_free(step->rows);
    ak_arena_free(&step->arena);
    ak_free(step);
}

ak_step_state ak_step_get_state(const ak_step *step) {
    return step->state;
}

/* A run may resume on another engine, whose scales then do not apply. */
anekit_status ak_step_set_state(ak_step *step, const ak_step_state *state) {
    AK_TRY(check_loss_scale(state->loss_scale));
    if (state->updates < 0 || state->updates > AK_MAX_ELEMENTS || state->skipped < 0 ||
        state->skipped > AK_MAX_ELEMENTS || state->steady_updates < 0 ||
        !ak_is_loss_scale(state->stream_scale) || state->stream_scale > 1) {
        return ak_fail(ANEKIT_INVALID_DATA,
                       "the optimizer's state is not one that a run can reach");
    }
    step->state.updates = state->updates;
    step->state.skipped = state->skipped;
    if (step->adjusts_loss_scale) {
        step->state.loss_scale = state->loss_scale;
        step->state.steady_updates = state->steady_updates;
    }
    if (step->model.dtype == ANEKIT_FP16 && state->stream_scale != step->state.stream_scale) {
        return ak_step_rescale_stream(step, state->stream_scale);
    }
    return ANEKIT_OK;
}

ak_step_counters ak_step_get_counters(const ak_step *step) {
    return step->counters;
}

const char *ak_step_engine(const ak_step *step) {
    return step->engine;
}

const char *ak_step_note(const ak_step *step, size_t index) {
    return index < step->note_count ? step->notes[index] : NULL;
}

anekit_status ak_step_visit_models(const ak_parameters *parameters, const ak_step_options *options,
                                   anekit_step_visitor *visit, void *context) {
    ak_section_options model;
    bool is_on_cpu = options->engine != NULL && strcmp(options->engine, "cpu") == 0;
    AK_TRY(describe_model(parameters, options, is_on_cpu, &model));
    ak_chain chain = {0};
    anekit_status status = ak_chain_build(&chain, &model, false);
    for (size_t i = 0; i < chain.section_count * AK_DIRECTIONS && status == ANEKIT_OK; i++) {
        const ak_section *section = &chain.sections[i / AK_DIRECTIONS];
        ak_direction direction = i % AK_DIRECTIONS;
        int64_t runs = section->kind == AK_SECTION_HEAD ? 1 : parameters->config.layers;
        status =
            visit(context, ak_section_name(section, direction), section->models[direction], runs);
    }
    ak_chain_release(&chain);
    return status;
}
