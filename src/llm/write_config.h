/* A model's sizes as Hugging Face's config.json has them. */
#ifndef AK_LLM_WRITE_CONFIG_H
#define AK_LLM_WRITE_CONFIG_H

#include "formats/json.h"
#include "llm/checkpoint.h"

/* Release the result with json_decref. */
anekit_status ak_hugging_face_config(const ak_llm_config *config, json_t **out_config);

#endif
