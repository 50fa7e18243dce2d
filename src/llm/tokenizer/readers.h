/* Each reader fills in an empty tokenizer from one kind of file, and names the file in errors. */
#ifndef AK_LLM_TOKENIZER_READERS_H
#define AK_LLM_TOKENIZER_READERS_H

#include "llm/tokenizer/tokenizer.h"

/* Hugging Face's tokenizer.json, and then the settings in the files beside it. */
anekit_status ak_tokenizer_read_json(anekit_tokenizer *tokenizer, const char *path);
anekit_status ak_tokenizer_read_settings(anekit_tokenizer *tokenizer, const char *folder);

anekit_status ak_tokenizer_read_gguf(anekit_tokenizer *tokenizer, const char *path);

/* llama2.c's tokenizer.bin has no magic number, but it always starts with the token "<unk>". */
bool ak_is_llama2c_tokenizer(ak_span file);
anekit_status ak_tokenizer_read_llama2c(anekit_tokenizer *tokenizer, const char *path,
                                        ak_span file);

/* This one needs no file. */
anekit_status ak_tokenizer_of_bytes(anekit_tokenizer *tokenizer);

#endif
