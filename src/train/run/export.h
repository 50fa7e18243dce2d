/* The trained model as a Hugging Face folder, and its adapters as a PEFT folder. */
#ifndef AK_TRAIN_RUN_EXPORT_H
#define AK_TRAIN_RUN_EXPORT_H

#include "anekit/tokenizer.h"
#include "base/text.h"
#include "train/parameters.h"
#include "train/run/folder.h"

/* A zeroed ak_export is empty, and may be released. */
typedef struct ak_export {
    ak_text texts[AK_RUN_FILE_COUNT]; /* the small files, until they are written */
    bool needs_base;                  /* peft could not read the model that was adapted */
} ak_export;

/* Makes the small files before training starts, so that none can fail at its end. `model`, the path
 * that was loaded, and `tokenizer` may be null. */
anekit_status ak_export_prepare(const ak_parameters *parameters, const char *model,
                                const anekit_tokenizer *tokenizer, const ak_run_folder *folder,
                                ak_export *export);
void ak_export_release(ak_export *export);

/* The whole model takes long to write beside a few adapters, so they are merged into it only if
 * `is_last`. */
anekit_status ak_export_write(ak_export *export, const ak_parameters *parameters,
                              const ak_run_folder *folder, bool is_last);

#endif
