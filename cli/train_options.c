#include "train_options.h"

#include "common.h"
#include "print.h"

#define DEFAULT_LORA_RANK 8
#define MOST 1000000000

/* An option that takes a count, from `least` up. */
#define COUNT(name, least, help)                                                                   \
    { name, CLI_INTEGER, "N", help, .low = (least), .high = MOST }

static const char *const preset_names[] = {"tiny", "stories15m", "stories110m", NULL};
static const char *const format_names[] = {"text", "jsonl", "tokens", "tokens32", NULL};

static const cli_option data = {"data", CLI_TEXT, "FILE", "text, JSON Lines or a token file",
                                .is_required = true};
static const cli_option out = {"out", CLI_TEXT,           "DIR", "the folder of the run",
                               'o',   .is_required = true};
static const cli_option preset = {"preset", CLI_TEXT, "NAME",
                                  "train tiny, stories15m or stories110m from scratch",
                                  .choices = preset_names};
static const cli_option model = {"model", CLI_TEXT, "PATH", "or a model that generate loads"};
static const cli_option steps = COUNT("steps", 1, "steps in all, with those that are done");
static const cli_option resume = {"resume", CLI_FLAG, NULL, "go on from the checkpoint in DIR"};
static const cli_option overwrite = {"overwrite", CLI_FLAG, NULL, "delete the run that is in DIR"};

static const cli_option lora = {"lora", CLI_FLAG, NULL, "train only low-rank adapters"};
static const cli_option lora_rank = COUNT("lora-rank", 1, "their rank (8); implies --lora");
static const cli_option lora_alpha = {"lora-alpha", CLI_NUMBER, "X",
                                      "they are scaled by this over the rank (twice the rank)"};
static const cli_option lora_targets = {"lora-targets", CLI_TEXT, "LIST",
                                        "some of q,k,v,o,gate,up,down (all)"};

static const cli_option tokenizer = {"tokenizer", CLI_TEXT, "FILE",
                                     "by default the model's; for a preset, bytes"};
static const cli_option vocabulary = COUNT("vocabulary", 2, "of a preset (its tokenizer's size)");
static const cli_option data_format = {"data-format", CLI_TEXT, "NAME",
                                       "text, jsonl, tokens or tokens32 (as the file looks)",
                                       .choices = format_names};
static const cli_option val_data = {"val-data", CLI_TEXT, "FILE", "the data to validate on"};
static const cli_option val_share = {"val-share", CLI_NUMBER, "X",
                                     "or this share of --data, from its end (0.1); 0 for none"};
static const cli_option val_every =
    COUNT("val-every", 1, "steps between validations (at most 250)");
static const cli_option val_tokens =
    COUNT("val-tokens", 0, "tokens in each (2048; 16384 for small models); 0 for all");
static const cli_option save_every = COUNT("save-every", 1, "steps between saves (five minutes)");

static const cli_option seq = COUNT("seq", 1, "tokens in a sequence (256)");
static const cli_option batch =
    COUNT("batch", 1, "sequences in a micro-batch (to fill 768 tokens)");
static const cli_option accumulate = COUNT("accumulate", 1, "micro-batches in a step (1)");
static const cli_option lr = {"lr", CLI_NUMBER, "X", "the peak learning rate (to suit the model)"};
static const cli_option final_lr = {"final-lr", CLI_NUMBER, "X",
                                    "where its cosine ends (a tenth of the peak)"};
static const cli_option warmup = COUNT("warmup", 0, "steps up to the peak (a tenth, at most 100)");
static const cli_option beta1 = {"beta1", CLI_NUMBER, "X", "AdamW's first decay (0.9)"};
static const cli_option beta2 = {"beta2", CLI_NUMBER, "X", "AdamW's second decay (0.95)"};
static const cli_option epsilon = {"epsilon", CLI_NUMBER, "X", "AdamW's epsilon (1e-8)"};
static const cli_option weight_decay = {"weight-decay", CLI_NUMBER, "X",
                                        "of matrices (0.1; 0 with LoRA)"};
static const cli_option clip = {"clip", CLI_NUMBER, "X",
                                "the largest gradient norm (1); 0 for any"};
static const cli_option loss_scale = {"loss-scale", CLI_NUMBER, "X",
                                      "a fixed power of two (it adjusts itself)"};
static const cli_option recompute = {"recompute", CLI_FLAG, NULL,
                                     "run each layer twice, to save memory"};

const cli_option *const cli_train_options[] = {
    &data,
    &out,
    &preset,
    &model,
    &steps,
    &resume,
    &overwrite,
    &lora,
    &lora_rank,
    &lora_alpha,
    &lora_targets,
    &tokenizer,
    &vocabulary,
    &data_format,
    &val_data,
    &val_share,
    &val_every,
    &val_tokens,
    &save_every,
    &seq,
    &batch,
    &accumulate,
    &lr,
    &final_lr,
    &warmup,
    &beta1,
    &beta2,
    &epsilon,
    &weight_decay,
    &clip,
    &loss_scale,
    &recompute,
    &cli_seed_option,
    &cli_engine_option,
    &cli_chip_option,
    &cli_threads_option,
    &cli_json_option,
    NULL,
};

/* To the library, 0 is the default. */
static double number_or_off(const cli_args *args, const cli_option *option) {
    double number = cli_number(args, option, 0);
    return cli_given(args, option) && number == 0 ? ANEKIT_OFF : number;
}

static cli_exit check_numbers(const cli_args *args) {
    for (const cli_option *const *option = cli_train_options; *option != NULL; option++) {
        bool may_be_zero = *option != &lr && *option != &lora_alpha && *option != &epsilon &&
                           *option != &loss_scale;
        double number = (*option)->kind == CLI_NUMBER ? cli_number(args, *option, 1) : 1;
        if (number < 0 || (number == 0 && !may_be_zero)) {
            return cli_bad_input("--%s must be %s", (*option)->name,
                                 may_be_zero ? "0 or more" : "above 0");
        }
    }
    return CLI_DONE;
}

static anekit_trainer_options read_trainer(const cli_args *args) {
    return (anekit_trainer_options){
        .preset = cli_text(args, &preset),
        .model = cli_text(args, &model),
        .vocabulary = cli_integer(args, &vocabulary, 0),
        .seed = cli_seed(args),
        .lora_rank = cli_integer(args, &lora_rank, cli_given(args, &lora) ? DEFAULT_LORA_RANK : 0),
        .lora_alpha = cli_number(args, &lora_alpha, 0),
        .lora_targets = cli_text(args, &lora_targets),
        .sequence = cli_integer(args, &seq, 0),
        .batch = cli_integer(args, &batch, 0),
        .beta1 = number_or_off(args, &beta1),
        .beta2 = number_or_off(args, &beta2),
        .epsilon = cli_number(args, &epsilon, 0),
        .weight_decay = number_or_off(args, &weight_decay),
        .clip = number_or_off(args, &clip),
        .loss_scale = cli_number(args, &loss_scale, 0),
        .engine = cli_text(args, &cli_engine_option),
        .chip = cli_text(args, &cli_chip_option),
        .threads = (int)cli_integer(args, &cli_threads_option, 0),
        .recompute = cli_given(args, &recompute),
    };
}

cli_exit cli_train_read_options(const cli_args *args, anekit_training_options *out_options) {
    if (cli_given(args, &preset) == cli_given(args, &model)) {
        return cli_bad_input("give either --preset, such as tiny, or --model");
    }
    if (cli_given(args, &resume) && cli_given(args, &overwrite)) {
        return cli_bad_input("give only one of --resume and --overwrite");
    }
    if (!cli_given(args, &resume) && !cli_given(args, &steps)) {
        return cli_bad_input("train needs --steps N");
    }
    CLI_TRY(check_numbers(args));
    *out_options = (anekit_training_options){
        .trainer = read_trainer(args),
        .folder = cli_text(args, &out),
        .folder_use = cli_given(args, &resume)      ? ANEKIT_FOLDER_RESUME
                      : cli_given(args, &overwrite) ? ANEKIT_FOLDER_OVERWRITE
                                                    : ANEKIT_FOLDER_NEW,
        .data = cli_text(args, &data),
        .validation_data = cli_text(args, &val_data),
        .data_format = cli_text(args, &data_format),
        .tokenizer = cli_text(args, &tokenizer),
        .validation_share = number_or_off(args, &val_share),
        .steps = cli_integer(args, &steps, 0),
        .accumulate = cli_integer(args, &accumulate, 0),
        .learning_rate = cli_number(args, &lr, 0),
        .final_rate = number_or_off(args, &final_lr),
        .warmup = (int64_t)number_or_off(args, &warmup),
        .validate_every = cli_integer(args, &val_every, 0),
        .validation_tokens = (int64_t)number_or_off(args, &val_tokens),
        .save_every = cli_integer(args, &save_every, 0),
    };
    return CLI_DONE;
}
