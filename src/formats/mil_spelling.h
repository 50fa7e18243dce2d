/* How the printer spells types, values and attributes. A failure sticks in the text's status. */
#ifndef AK_FORMATS_MIL_SPELLING_H
#define AK_FORMATS_MIL_SPELLING_H

#include "base/text.h"
#include "formats/blob.h"
#include "ir/model.h"

typedef struct ak_mil_writer {
    ak_text *text;
    ak_blob_layout *weights;
    const char *weight_path;
    bool short_scalars;
    ak_opset opset;
} ak_mil_writer;

void ak_mil_write(const ak_mil_writer *writer, const char *text);
void ak_mil_write_type(const ak_mil_writer *writer, const anekit_type *type);
void ak_mil_write_string(const ak_mil_writer *writer, const char *text);

/* A literal, or a BLOBFILE with a place in the writer's weights. */
void ak_mil_write_constant(const ak_mil_writer *writer, const ak_value *constant);

/* A constant vector as a list of scalars. */
void ak_mil_write_as_list(const ak_mil_writer *writer, const ak_value *constant);

void ak_mil_write_build_info(const ak_mil_writer *writer, const ak_build_entry *entries,
                             size_t count);

/* `names` holds the name in the text of each of the graph's flexible inputs. */
void ak_mil_write_flexible_shapes(const ak_mil_writer *writer, const ak_graph *graph,
                                  const char *const *names);

#endif
