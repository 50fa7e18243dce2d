/* Loads a language model, and decides where each run of tokens goes. */
#include "llm/llm.h"

#include <stdio.h>
#include <string.h>

#include "base/arguments.h"
#include "base/checked.h"
#include "base/clock.h"
#include "base/memory.h"
#include "llm/rope.h"
#include "runtime/engines.h"
#include "target/chip.h"

#define DEFAULT_CONTEXT 4096
/* A model that leaves fp16's range this often in one prompt is better off on cpu. */
#define MOST_OVERFLOWS 4

ak_cache_name ak_name_cache(const char *prefix, int64_t layer, ak_llm_part part) {
    ak_cache_name name;
    (void)snprintf(name.text, sizeof name.text, "%s%s_%d", prefix,
                   part == AK_KEY ? "keys" : "values", (int)layer);
    return name;
}

anekit_status ak_llm_compile(anekit_llm *llm, ak_stage *stage, anekit_builder *builder,
                             const anekit_compile_options *options) {
    double start = ak_seconds();
    anekit_status status = ak_stage_compile(stage, builder, options);
    llm->info.compile_seconds += ak_seconds() - start;
    return status;
}

void ak_llm_count_work(anekit_llm *llm, const ak_stage *stage, int64_t count) {
    llm->info.flops += stage->flops * (double)count / (double)stage->tokens;
    llm->info.ane_flops += stage->ane_flops * (double)count / (double)stage->tokens;
}

/* Rows past the chunk's last token are padding. They keep old embeddings, and nobody reads them. */
anekit_status ak_llm_write_inputs(anekit_llm *llm, const ak_stage *stage, ak_chunk chunk,
                                  int64_t own_keys, float hidden) {
    const ak_llm_config *config = &llm->checkpoint.config;
    float *row = llm->scratch;
    AK_TRY(ak_write_rows(stage->inputs[AK_STREAM_INPUT], 0, chunk.count, llm->stream));
    for (int64_t token = 0; token < chunk.count && !config->family->is_gpt2; token++) {
        float *sines = row + config->head_size;
        ak_rope_tables(config, llm->frequencies, chunk.position + token, row, sines);
        AK_TRY(ak_write_rows(stage->inputs[AK_COSINES_INPUT], token, 1, row));
        AK_TRY(ak_write_rows(stage->inputs[AK_SINES_INPUT], token, 1, sines));
    }
    for (int64_t key = 0; key < stage->keys; key++) {
        row[key] = key < chunk.position ? 0 : hidden;
    }
    for (int64_t token = 0; token < stage->tokens; token++) {
        row[own_keys + token] = 0;
        AK_TRY(ak_write_rows(stage->inputs[AK_MASK_INPUT], token, 1, row));
    }
    return ANEKIT_OK;
}

static anekit_status choose_engine(anekit_llm *llm, const anekit_llm_options *options) {
    ak_variant variant;
    ak_engine_choice choice;
    AK_TRY(ak_variant_find(options->chip, &variant));
    AK_TRY(ak_engine_choose(options->engine, &choice));
    llm->info.prefill_engine = choice.engine->name;
    llm->options = (anekit_compile_options){.threads = options->threads};
    if (options->engine != NULL) {
        llm->options.engine = ak_arena_format(&llm->arena, "%s", options->engine);
        AK_TRY(llm->options.engine != NULL ? ANEKIT_OK : ANEKIT_OUT_OF_MEMORY);
    }
    llm->options.chip = options->chip != NULL ? ak_variant_label(variant) : NULL;
    return ANEKIT_OK;
}

static anekit_status allocate_rows(anekit_llm *llm) {
    const ak_llm_config *config = &llm->checkpoint.config;
    /* A mask's row is at most twice the context, and a chunk more. */
    int64_t scratch = 2 * ak_max((int64_t)llm->info.context + AK_LARGEST_CHUNK,
                                 ak_max(config->head_size, config->width));
    llm->frequencies = ak_arena_alloc(&llm->arena, (size_t)config->head_size, sizeof(float));
    llm->stream =
        ak_arena_alloc(&llm->arena, (size_t)config->width * AK_LARGEST_CHUNK, sizeof(float));
    llm->scratch = ak_arena_alloc(&llm->arena, (size_t)scratch, sizeof(float));
    llm->logits = ak_arena_alloc(&llm->arena, (size_t)config->vocabulary, sizeof(float));
    bool has_all = llm->frequencies && llm->stream && llm->scratch && llm->logits;
    return has_all ? ANEKIT_OK : ANEKIT_OUT_OF_MEMORY;
}

static anekit_status load(anekit_llm *llm, const char *path, const anekit_llm_options *options) {
    const ak_llm_config *config = &llm->checkpoint.config;
    AK_TRY(choose_engine(llm, options));
    AK_TRY(ak_checkpoint_open(path, &llm->checkpoint));
    size_t context = options->context > 0 ? options->context : DEFAULT_CONTEXT;
    llm->info.architecture = config->family->name;
    llm->info.vocabulary = (size_t)config->vocabulary;
    llm->info.context = context < (size_t)config->context ? context : (size_t)config->context;
    /* A model in fp32 keeps that precision throughout. */
    const ak_stored_tensor *keys = &ak_checkpoint_part(&llm->checkpoint, 0, AK_KEY)->weight;
    bool is_wide = keys->type.dtype == ANEKIT_FP32 && !keys->blocks && !options->int8_weights;
    llm->cache_dtype = is_wide ? ANEKIT_FP32 : ANEKIT_FP16;
    AK_TRY(allocate_rows(llm));
    if (!config->family->is_gpt2) {
        ak_rope_frequencies(config, llm->frequencies);
    }
    AK_TRY(ak_matrices_prepare(&llm->checkpoint,
                               options->int8_weights ? AK_MATRICES_INT8 : AK_MATRICES_STORED,
                               &llm->cpu_matrices));
    return ak_with_context(ak_cpu_start(llm), "%s, with a context of %zu", path, llm->info.context);
}

anekit_status anekit_llm_load(const char *path, const anekit_llm_options *options,
                              anekit_llm **out_llm) {
    AK_REQUIRE(out_llm);
    *out_llm = NULL;
    AK_REQUIRE(path);
    anekit_llm *llm = ak_alloc(1, sizeof *llm);
    if (llm == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    anekit_status status = load(llm, path, options != NULL ? options : &(anekit_llm_options){0});
    if (status != ANEKIT_OK) {
        anekit_llm_free(llm);
        return status;
    }
    *out_llm = llm;
    return ANEKIT_OK;
}

void anekit_llm_free(anekit_llm *llm) {
    if (llm == NULL) {
        return;
    }
    for (size_t i = 0; i < AK_COUNT_OF(llm->heads); i++) {
        ak_stage_release(&llm->heads[i]);
        ak_stage_release(&llm->ane_layers[i]);
    }
    for (int size = AK_CHUNK_SIZES - 1; size >= 0; size--) {
        ak_stage_release(&llm->cpu_layers[size]);
    }
    ak_matrices_release(&llm->cpu_matrices);
    ak_matrices_release(&llm->ane_matrices);
    ak_checkpoint_close(&llm->checkpoint);
    ak_arena_free(&llm->arena);
    ak_free(llm);
}

anekit_llm_info anekit_llm_describe(const anekit_llm *llm) {
    return llm != NULL ? llm->info : (anekit_llm_info){0};
}

const float *anekit_llm_logits(const anekit_llm *llm) {
    return llm != NULL ? llm->logits : NULL;
}

void anekit_llm_reset(anekit_llm *llm) {
    if (llm != NULL) {
        llm->info.position = 0;
        llm->info.ane_tokens = 0;
        llm->info.flops = 0;
        llm->info.ane_flops = 0;
    }
}

static void embed(anekit_llm *llm, const int32_t *tokens, ak_chunk chunk) {
    const ak_checkpoint *checkpoint = &llm->checkpoint;
    const ak_stored_tensor *table = &ak_checkpoint_part(checkpoint, 0, AK_EMBEDDING)->weight;
    int64_t width = checkpoint->config.width;
    for (int64_t i = 0; i < chunk.count; i++) {
        float *row = llm->stream + i * width;
        ak_stored_row(table, tokens[i], row);
        if (checkpoint->config.family->is_gpt2) {
            ak_stored_row(&ak_checkpoint_part(checkpoint, 0, AK_POSITIONS)->weight,
                          chunk.position + i, llm->scratch);
            for (int64_t j = 0; j < width; j++) {
                row[j] += llm->scratch[j];
            }
        }
        /* The system maps many pages around each row that is read, and they would add up. */
        if ((chunk.position + i) % 8 == 7) {
            ak_bytes_evict(table->owner, table->data,
                           (size_t)(table->type.dims[0] * ak_stored_row_size(table)));
        }
    }
}

typedef struct feeding {
    int64_t end; /* the position after the last token */
    bool uses_ane;
    bool needs_cpu; /* for the next token alone */
    int overflows;
} feeding;

/* A text's first token draws attention, and with it activations thousands of times the usual. It
 * goes to cpu, as does any other token whose activations turn out to leave fp16's range. */
static anekit_status run_chunk(anekit_llm *llm, feeding *feed, ak_chunk *chunk) {
    if (feed->uses_ane && !feed->needs_cpu) {
        int64_t offered = ak_min(chunk->count, ak_ane_chunk_size(chunk->count));
        AK_TRY(ak_ane_layers(llm, chunk, feed->end));
        feed->needs_cpu = chunk->count < offered;
        feed->overflows += feed->needs_cpu;
        feed->uses_ane = feed->overflows < MOST_OVERFLOWS;
        return ANEKIT_OK;
    }
    chunk->count = feed->uses_ane ? 1 : chunk->count;
    feed->needs_cpu = false;
    return ak_cpu_layers(llm, chunk);
}

static anekit_status decide_on_ane(anekit_llm *llm, int64_t count, bool *out_uses_ane) {
    *out_uses_ane = false;
    if (count == 1 || strcmp(llm->info.prefill_engine, "cpu") == 0) {
        return ANEKIT_OK;
    }
    if (llm->least_ane_tokens == 0) {
        AK_TRY(ak_least_ane_tokens(&llm->checkpoint.config, llm->options.chip,
                                   &llm->least_ane_tokens));
    }
    /* An engine that was asked for by name takes half a chunk, whether that pays or not. */
    bool is_named = llm->options.engine != NULL && strcmp(llm->options.engine, "auto") != 0;
    *out_uses_ane =
        count >= llm->least_ane_tokens || (is_named && 2 * count >= ak_ane_chunk_size(1));
    return ANEKIT_OK;
}

static anekit_status feed_tokens(anekit_llm *llm, const int32_t *tokens, int64_t count,
                                 float *all_logits) {
    int64_t vocabulary = llm->checkpoint.config.vocabulary;
    int64_t start = (int64_t)llm->info.position;
    feeding feed = {.end = start + count, .needs_cpu = start == 0};
    AK_TRY(decide_on_ane(llm, count, &feed.uses_ane));
    ak_chunk chunk = {start, 0};
    for (int64_t done = 0; done < count; done += chunk.count) {
        chunk = (ak_chunk){start + done, ak_min(count - done, AK_LARGEST_CHUNK)};
        embed(llm, tokens + done, chunk);
        AK_TRY(run_chunk(llm, &feed, &chunk));
        if (all_logits != NULL) {
            AK_TRY(ak_cpu_logits(llm, 0, chunk.count, all_logits + done * vocabulary));
        }
    }
    AK_TRY(ak_cpu_logits(llm, chunk.count - 1, 1, llm->logits));
    ak_llm_count_work(llm, &llm->heads[0], 1);
    llm->info.position += (size_t)count;
    return ANEKIT_OK;
}

anekit_status ak_llm_check_vocabulary(const anekit_llm *llm, const int32_t *tokens, size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (tokens[i] < 0 || (size_t)tokens[i] >= llm->info.vocabulary) {
            return ak_fail(ANEKIT_INVALID_ARGUMENT,
                           "token %zu is %d, but the model's vocabulary has %zu", i, tokens[i],
                           llm->info.vocabulary);
        }
    }
    return ANEKIT_OK;
}

anekit_status ak_llm_check_tokens(const anekit_llm *llm, const int32_t *tokens, size_t count) {
    if (llm == NULL || tokens == NULL || count == 0) {
        return ak_fail(ANEKIT_INVALID_ARGUMENT, "a model and at least one token are needed");
    }
    if (count > llm->info.context - llm->info.position) {
        return ak_fail(ANEKIT_LIMIT,
                       "the prompt has %zu tokens, but the context has room for %zu (the model's "
                       "limit is %zu); shorten it",
                       count, llm->info.context - llm->info.position,
                       (size_t)llm->checkpoint.config.context);
    }
    return ak_llm_check_vocabulary(llm, tokens, count);
}

anekit_status anekit_llm_feed(anekit_llm *llm, const int32_t *tokens, size_t count,
                              float *all_logits) {
    AK_TRY(ak_llm_check_tokens(llm, tokens, count));
    anekit_llm_info before = llm->info;
    anekit_status status = feed_tokens(llm, tokens, (int64_t)count, all_logits);
    if (status != ANEKIT_OK) {
        llm->info = before;
    }
    return status;
}
