#include "llm/tokenizer/text_stream.h"

ak_span ak_text_stream_add(ak_text_stream *stream, anekit_piece piece) {
    memcpy(stream->bytes + stream->held, piece.bytes, piece.size);
    ak_span rest = {stream->bytes, stream->held + piece.size};
    size_t size = 0;
    while (rest.size > 0) {
        size_t used = ak_utf8_valid_size(rest);
        ak_span part = ak_span_part(rest, 0, used);
        if (used == 0) {
            used = ak_character_at(rest, 0).size;
            if (used == rest.size) {
                break; /* the next piece may complete it */
            }
            part = ak_span_of(AK_REPLACEMENT_CHARACTER);
        }
        memcpy(stream->text + size, part.data, part.size);
        size += part.size;
        rest = ak_span_part(rest, used, rest.size);
    }
    memmove(stream->bytes, rest.data, rest.size);
    stream->held = rest.size;
    return (ak_span){stream->text, size};
}

ak_span ak_text_stream_finish(ak_text_stream *stream) {
    ak_span rest = ak_span_of(stream->held > 0 ? AK_REPLACEMENT_CHARACTER : "");
    stream->held = 0;
    return rest;
}
