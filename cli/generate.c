/* anekit generate: text from a language model. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "figures.h"
#include "interrupt.h"
#include "json.h"
#include "prompt.h"

#define DEFAULT_TOKENS 256
#define DEFAULT_TEMPERATURE 0.8
#define DEFAULT_TOP_P 0.95
#define MOST_TOKENS (1 << 24)

static const cli_option count_option = {
    "max-tokens", CLI_INTEGER,        "N", "the most new tokens (256)", 'n',
    .low = 0,     .high = MOST_TOKENS};
static const cli_option temperature_option = {"temperature", CLI_NUMBER, "T",
                                              "0 always takes the likeliest token (0.8)"};
static const cli_option top_k_option = {
    "top-k",  CLI_INTEGER,        "K", "choose among the K likeliest tokens (0, for all)",
    .low = 0, .high = MOST_TOKENS};
static const cli_option top_p_option = {"top-p", CLI_NUMBER, "P",
                                        "and among those that make up this share (0.95)"};
static const cli_option stop_option = {"stop", CLI_TEXT, "TOKEN",
                                       "stop at this token too, by its text or its number",
                                       .repeats = true};
static const cli_option ignore_stop_option = {"ignore-stop", CLI_FLAG, NULL,
                                              "go on past the model's own stop tokens"};
static const cli_option weights_option = {"weights", CLI_TEXT, "stored|int8",
                                          "int8 halves the memory and the time of decoding"};
static const cli_option context_option = {
    "context", CLI_INTEGER,        "N", "the most tokens to hold (the prompt and the new ones)",
    .low = 1,  .high = MOST_TOKENS};
static const cli_option logits_option = {"logits", CLI_TEXT, "FILE.npy",
                                         "write the logits after each token of the prompt",
                                         .is_written = true};

typedef struct generation_job {
    cli_prompt prompt;
    anekit_llm *llm;
    int32_t *stop_tokens;
    anekit_array logits;
    double load_ms;
    FILE *out; /* standard output, or memory with --json */
    char *collected;
    size_t collected_size;
    const char *echo; /* the prompt, until it is written */
    json_t *tokens;   /* with --json */
    size_t written;
    int write_error;
} generation_job;

/* A model's text must not drive a terminal. Elsewhere it goes byte for byte. */
static bool write_text(generation_job *self, const char *text, size_t size) {
    bool is_terminal = self->out == stdout && isatty(STDOUT_FILENO);
    for (size_t i = 0; i < size; i++) {
        unsigned char byte = (unsigned char)text[i];
        bool is_control = (byte < ' ' && byte != '\n' && byte != '\t') || byte == 0x7f;
        bool is_c1_control = byte == 0xc2 && i + 1 < size && (unsigned char)text[i + 1] < 0xa0;
        (void)fputc(is_terminal && (is_control || is_c1_control) ? '?' : byte, self->out);
        i += is_terminal && is_c1_control;
    }
    if (fflush(self->out) != 0 && self->write_error == 0) {
        self->write_error = errno;
    }
    return self->write_error == 0;
}

/* The prompt waits for the first token, so that a refused one prints nothing. */
static void write_echo(generation_job *self) {
    if (self->echo != NULL) {
        (void)write_text(self, self->echo, strlen(self->echo));
        self->echo = NULL;
    }
}

static bool take_token(void *user, int32_t token, const char *text, size_t size) {
    generation_job *self = user;
    write_echo(self);
    if (self->tokens != NULL && token >= 0) {
        json_array_append_new(self->tokens, json_integer(token));
    }
    if (self->prompt.tokenizer != NULL) {
        return write_text(self, text, size);
    }
    char number[16];
    int length = snprintf(number, sizeof number, "%s%d", self->written++ > 0 ? "," : "", token);
    return write_text(self, number, (size_t)length);
}

static cli_exit load_model(const cli_args *args, size_t max_tokens, generation_job *self) {
    const char *weights = cli_text(args, &weights_option);
    if (weights != NULL && strcmp(weights, "int8") != 0 && strcmp(weights, "stored") != 0) {
        return cli_bad_input("--weights takes stored or int8, not '%s'", weights);
    }
    anekit_llm_options options = {
        .engine = cli_text(args, &cli_engine_option),
        .chip = cli_text(args, &cli_chip_option),
        .threads = (int)cli_integer(args, &cli_threads_option, 0),
        .context =
            (size_t)cli_integer(args, &context_option, (int64_t)(self->prompt.count + max_tokens)),
        .int8_weights = weights != NULL && strcmp(weights, "int8") == 0,
    };
    return cli_check(anekit_llm_load(args->operands[0], &options, &self->llm));
}

static cli_exit read_options(const cli_args *args, generation_job *self,
                             anekit_generate_options *options) {
    size_t stop_count = cli_count(args, &stop_option);
    self->stop_tokens = cli_alloc(stop_count, sizeof(int32_t));
    for (size_t i = 0; i < stop_count; i++) {
        CLI_TRY(cli_prompt_token(&self->prompt, cli_text_at(args, &stop_option, i),
                                 &self->stop_tokens[i]));
    }
    const char *text = self->prompt.text;
    bool chats = cli_given(args, &cli_chat_option);
    self->echo = chats || cli_given(args, &cli_json_option) ? NULL : text;
    *options = (anekit_generate_options){
        .max_tokens = (size_t)cli_integer(args, &count_option, DEFAULT_TOKENS),
        .temperature = cli_number(args, &temperature_option, DEFAULT_TEMPERATURE),
        .top_k = (size_t)cli_integer(args, &top_k_option, 0),
        .top_p = cli_number(args, &top_p_option, DEFAULT_TOP_P),
        .seed = cli_seed(args),
        .stop_tokens = self->stop_tokens,
        .stop_token_count = stop_count,
        .ignore_model_stops = cli_given(args, &ignore_stop_option),
        .starts_text = chats || (text != NULL && text[0] == 0),
        .callback = take_token,
        .user = self,
        .interrupt = cli_interrupt_flag(),
    };
    return CLI_DONE;
}

static double rate(size_t count, double seconds) {
    return cli_ratio((double)count, seconds);
}

static cli_exit print_json(generation_job *self, const anekit_generation *result) {
    const anekit_llm_info *info = &result->after_prefill;
    json_t *tokens = self->tokens;
    self->tokens = NULL;
    return cli_print_json(json_pack(
        "{so so sI ss ss sf sf ss sI sf sf}", "text",
        self->prompt.tokenizer != NULL ? json_stringn(self->collected, self->collected_size)
                                       : json_null(),
        "tokens", tokens, "prompt_tokens", (json_int_t)self->prompt.count, "stop_reason",
        result->stop_reason, "architecture", info->architecture, "prefill_tokens_per_s",
        rate(info->position, result->prefill_seconds), "decode_tokens_per_s",
        rate(result->decode_steps, result->decode_seconds), "prefill_engine",
        info->ane_tokens > 0 ? info->prefill_engine : "cpu", "prefill_ane_tokens",
        (json_int_t)info->ane_tokens, "prefill_ane_flop_share",
        cli_ratio(info->ane_flops, info->flops), "load_ms", self->load_ms));
}

static void print_summary(const generation_job *self, const anekit_generation *result) {
    const anekit_llm_info *info = &result->after_prefill;
    cli_note("prefill: %zu tokens, %.1f a second; ", info->position,
             rate(info->position, result->prefill_seconds));
    if (info->ane_tokens > 0) {
        cli_note("%zu on %s (%.1f%% of the FLOPs), %zu on cpu\n", info->ane_tokens,
                 info->prefill_engine, 100 * cli_ratio(info->ane_flops, info->flops),
                 info->position - info->ane_tokens);
    } else {
        cli_note("all on cpu\n");
    }
    cli_note("decode: %zu tokens, %.1f a second, on cpu; ended by: %s\nload and compile: %.0f ms\n",
             result->token_count, rate(result->decode_steps, result->decode_seconds),
             result->stop_reason, self->load_ms);
}

static cli_exit report(const cli_args *args, generation_job *self,
                       const anekit_generation *result) {
    const char *logits_path = cli_text(args, &logits_option);
    write_echo(self);
    if (logits_path != NULL && result->after_prefill.position == self->prompt.count) {
        CLI_TRY(cli_check(anekit_npy_save(logits_path, &self->logits)));
    }
    if (self->tokens != NULL) {
        (void)fflush(self->out);
        return print_json(self, result);
    }
    (void)write_text(self, "\n", 1);
    if (self->write_error == EPIPE) {
        clearerr(stdout); /* the reader has all that it wants */
        return CLI_DONE;
    }
    if (self->write_error != 0) {
        return cli_failed("cannot write the text: %s", strerror(self->write_error));
    }
    print_summary(self, result);
    return CLI_DONE;
}

static cli_exit run_job(const cli_args *args, generation_job *self) {
    double start = cli_now_ms();
    anekit_generate_options options;
    CLI_TRY(cli_prompt_read(args, &self->prompt));
    CLI_TRY(read_options(args, self, &options));
    CLI_TRY(load_model(args, options.max_tokens, self));
    self->load_ms = cli_now_ms() - start;
    anekit_llm_info loaded = anekit_llm_describe(self->llm);
    if (cli_given(args, &logits_option) && self->prompt.count <= loaded.context) {
        anekit_type type = {
            ANEKIT_FP32, 2, {(int64_t)self->prompt.count, (int64_t)loaded.vocabulary}};
        CLI_TRY(cli_check(anekit_array_create(&type, &self->logits)));
        options.prompt_logits = self->logits.data;
    }
    if (cli_given(args, &cli_json_option)) {
        self->tokens = json_array();
        self->out = open_memstream(&self->collected, &self->collected_size);
    }
    if (self->out == NULL) {
        return cli_failed("out of memory");
    }
    cli_catch_interrupts();
    anekit_generation result;
    CLI_TRY(cli_check(anekit_generate(self->llm, self->prompt.tokenizer, self->prompt.tokens.data,
                                      self->prompt.count, &options, &result)));
    self->load_ms += 1000 * (result.after_prefill.compile_seconds - loaded.compile_seconds);
    return report(args, self, &result);
}

static cli_exit generate(const cli_args *args) {
    generation_job self = {.out = stdout};
    cli_exit result = run_job(args, &self);
    if (self.out != stdout && self.out != NULL) {
        (void)fclose(self.out);
    }
    free(self.collected);
    json_decref(self.tokens);
    anekit_array_free(&self.logits);
    free(self.stop_tokens);
    anekit_llm_free(self.llm);
    cli_prompt_free(&self.prompt);
    cli_end_if_interrupted();
    return result;
}

static const cli_option *const accepted[] = {
    &cli_prompt_option,  &cli_prompt_file_option, &cli_tokens_option,
    &cli_chat_option,    &cli_system_option,      &cli_tokenizer_option,
    &count_option,       &temperature_option,     &top_k_option,
    &top_p_option,       &cli_seed_option,        &stop_option,
    &ignore_stop_option, &weights_option,         &context_option,
    &cli_engine_option,  &cli_chip_option,        &cli_threads_option,
    &logits_option,      &cli_json_option,        NULL,
};

const cli_command cli_generate_command = {
    .name = "generate",
    .operands = "MODEL",
    .min_operands = 1,
    .max_operands = 1,
    .summary = "Generate text from a language model",
    .details =
        "Here MODEL is a Hugging Face folder, a GGUF file or a llama2.c checkpoint. The prompt "
        "is\nread on the engine that --engine names, and new tokens are made on cpu.",
    .options = accepted,
    .run = generate,
};
