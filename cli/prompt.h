/* The tokenizer and the prompt of a language-model command. */
#ifndef CLI_PROMPT_H
#define CLI_PROMPT_H

#include "common.h"

extern const cli_option cli_tokenizer_option;
extern const cli_option cli_prompt_option;
extern const cli_option cli_prompt_file_option;
extern const cli_option cli_tokens_option;
extern const cli_option cli_chat_option;
extern const cli_option cli_system_option;

typedef struct cli_prompt {
    anekit_tokenizer *tokenizer; /* null if --tokens needs none and none was found */
    char *text;                  /* null with --tokens */
    anekit_array tokens;
    size_t count;
} cli_prompt;

/* Free the result whatever the outcome. */
cli_exit cli_prompt_read(const cli_args *args, cli_prompt *out_prompt);
void cli_prompt_free(cli_prompt *prompt);

/* A token given by its number, or by its text if there is a tokenizer. */
cli_exit cli_prompt_token(const cli_prompt *prompt, const char *word, int32_t *out_token);

#endif
