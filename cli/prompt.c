#include "prompt.h"

#include <stdlib.h>
#include <string.h>

#include "files.h"
#include "print.h"

const cli_option cli_tokenizer_option = {
    "tokenizer", CLI_TEXT, "FILE",
    "tokenizer.json, a GGUF file or tokenizer.bin; by default the model's"};
const cli_option cli_prompt_option = {"prompt", CLI_TEXT, "TEXT", "the text to continue", 'p'};
const cli_option cli_prompt_file_option = {"prompt-file", CLI_TEXT, "FILE",
                                           "the same from a file, or from standard input for -"};
const cli_option cli_tokens_option = {"tokens", CLI_TEXT, "1,2,3", "the same as token numbers"};
const cli_option cli_chat_option = {"chat", CLI_FLAG, NULL,
                                    "answer the prompt as an assistant (ChatML or Llama 3)"};
const cli_option cli_system_option = {"system", CLI_TEXT, "TEXT", "the system message, for --chat"};

static cli_exit load_tokenizer(const cli_args *args, cli_prompt *prompt) {
    const char *given = cli_text(args, &cli_tokenizer_option);
    const char *model = args->operands[0];
    if (given != NULL) {
        return cli_check(anekit_tokenizer_load(given, &prompt->tokenizer));
    }
    anekit_status status = anekit_tokenizer_load_for_model(model, &prompt->tokenizer);
    if (status == ANEKIT_OK || cli_given(args, &cli_tokens_option)) {
        return CLI_DONE;
    }
    /* A fault in the model itself is the better thing to report. */
    char *reason = cli_format("%s", anekit_error_message());
    anekit_llm *llm = NULL;
    cli_exit result =
        cli_check(anekit_llm_load(model, &(anekit_llm_options){"cpu", .context = 1}, &llm));
    if (result == CLI_DONE) {
        result = cli_bad_input("%s; name the model's tokenizer with --tokenizer", reason);
    }
    anekit_llm_free(llm);
    free(reason);
    return result;
}

static cli_exit read_file(const char *path, char **out_text) {
    cli_input_text text;
    cli_exit result = cli_read_text(path, &text);
    *out_text = text.data;
    if (result == CLI_DONE && strlen(text.data) < text.size) {
        return cli_bad_input("%s: byte %zu is zero; save the prompt as UTF-8", text.place,
                             strlen(text.data));
    }
    return result;
}

static bool parse_token(const char *text, char **out_end, int32_t *out_token) {
    long number = strtol(text, out_end, 10);
    *out_token = (int32_t)number;
    return *out_end != text && number >= 0 && number <= INT32_MAX;
}

static cli_exit parse_tokens(const char *text, cli_prompt *prompt) {
    anekit_type room = {ANEKIT_INT32, 1, {(int64_t)strlen(text)}};
    CLI_TRY(cli_check(anekit_array_create(&room, &prompt->tokens)));
    for (const char *at = text; *at != 0;) {
        char *end = NULL;
        if (!parse_token(at, &end, (int32_t *)prompt->tokens.data + prompt->count++)) {
            return cli_bad_input("--tokens takes numbers such as 1,2,3, not '%.20s'", at);
        }
        at = end + strspn(end, ", \t\r\n");
    }
    return CLI_DONE;
}

static cli_exit encode(const cli_args *args, cli_prompt *prompt) {
    if (cli_given(args, &cli_chat_option)) {
        anekit_message messages[] = {{"system", cli_text(args, &cli_system_option)},
                                     {"user", prompt->text}};
        size_t first = messages[0].content != NULL ? 0 : 1;
        CLI_TRY(cli_check(
            anekit_chat_encode(prompt->tokenizer, messages + first, 2 - first, &prompt->tokens)));
    } else {
        CLI_TRY(cli_check_at("the prompt",
                             anekit_tokenizer_encode(prompt->tokenizer, prompt->text,
                                                     strlen(prompt->text), 0, &prompt->tokens)));
    }
    prompt->count = (size_t)anekit_type_count(&prompt->tokens.type);
    if (prompt->count > 0) {
        return CLI_DONE;
    }
    /* A model needs one token to start from. */
    int32_t start = anekit_tokenizer_bos(prompt->tokenizer);
    start = start >= 0 ? start : anekit_tokenizer_eos(prompt->tokenizer);
    if (start < 0) {
        return cli_bad_input(
            "the tokenizer has no token that starts a text; give a prompt with -p");
    }
    anekit_array_free(&prompt->tokens);
    CLI_TRY(cli_check(anekit_array_create(&(anekit_type){ANEKIT_INT32, 1, {1}}, &prompt->tokens)));
    anekit_array_set(&prompt->tokens, (int64_t)prompt->count++, start);
    return CLI_DONE;
}

cli_exit cli_prompt_read(const cli_args *args, cli_prompt *out_prompt) {
    *out_prompt = (cli_prompt){0};
    const char *text = cli_text(args, &cli_prompt_option);
    const char *file = cli_text(args, &cli_prompt_file_option);
    const char *tokens = cli_text(args, &cli_tokens_option);
    bool chats = cli_given(args, &cli_chat_option);
    if ((text != NULL) + (file != NULL) + (tokens != NULL) > 1) {
        return cli_bad_input("give only one of --prompt, --prompt-file and --tokens");
    }
    if (chats && text == NULL && file == NULL) {
        return cli_bad_input("--chat needs --prompt or --prompt-file");
    }
    if (!chats && cli_given(args, &cli_system_option)) {
        return cli_bad_input("--system needs --chat");
    }
    CLI_TRY(load_tokenizer(args, out_prompt));
    if (tokens != NULL) {
        return parse_tokens(tokens, out_prompt);
    }
    if (file != NULL) {
        CLI_TRY(read_file(file, &out_prompt->text));
    } else {
        out_prompt->text = cli_format("%s", text != NULL ? text : "");
    }
    return encode(args, out_prompt);
}

void cli_prompt_free(cli_prompt *prompt) {
    anekit_tokenizer_free(prompt->tokenizer);
    anekit_array_free(&prompt->tokens);
    free(prompt->text);
}

cli_exit cli_prompt_token(const cli_prompt *prompt, const char *word, int32_t *out_token) {
    char *end = NULL;
    if (parse_token(word, &end, out_token) && *end == 0) {
        return CLI_DONE;
    }
    *out_token = prompt->tokenizer != NULL ? anekit_tokenizer_find(prompt->tokenizer, word) : -1;
    if (*out_token < 0 && prompt->tokenizer != NULL) {
        anekit_array tokens;
        CLI_TRY(cli_check(anekit_tokenizer_encode(prompt->tokenizer, word, strlen(word),
                                                  ANEKIT_ENCODE_BARE, &tokens)));
        *out_token = anekit_type_count(&tokens.type) == 1 ? *(const int32_t *)tokens.data : -1;
        anekit_array_free(&tokens);
    }
    return *out_token >= 0 ? CLI_DONE : cli_bad_input("'%s' is not one token", word);
}
