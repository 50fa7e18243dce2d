/* The GPU writes a tensor and the Neural Engine reads it, in the same memory, with no copy.
 *
 * It is plain C so that it builds anywhere; in Objective-C each `send` is an ordinary message. It
 * has been compiled and linked for macOS, but not yet run on a Mac. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "anekit/anekit.h"

enum {
    CHANNELS = 16,
    WIDTH = 50, /* no multiple of 32, so the engine pads each row */
    METAL_SHARED_STORAGE = 0,
    METAL_COMPLETED = 4,
};

static const char shader[] =
    "kernel void fill(device half *x [[buffer(0)]], constant uint &stride [[buffer(1)]],\n"
    "                 uint2 at [[thread_position_in_grid]]) {\n"
    "    x[at.y * stride + at.x] = half(at.x);\n"
    "}\n";

typedef void *id;
typedef void *selector;

typedef struct metal_size {
    uint64_t width;
    uint64_t height;
    uint64_t depth;
} metal_size;

/* objc_msgSend must be called through the exact type of each method. */
typedef id (*returns_object)(id, selector);
typedef uint64_t (*returns_integer)(id, selector);
typedef void (*returns_nothing)(id, selector);
typedef id (*takes_text)(id, selector, const char *);
typedef id (*takes_name)(id, selector, id);
typedef id (*takes_source)(id, selector, id, id, id *);
typedef id (*takes_function)(id, selector, id, id *);
typedef id (*takes_memory)(id, selector, void *, uint64_t, uint64_t, id);
typedef void (*sets_object)(id, selector, id);
typedef void (*sets_buffer)(id, selector, id, uint64_t, uint64_t);
typedef void (*sets_bytes)(id, selector, const void *, uint64_t, uint64_t);
typedef void (*dispatches)(id, selector, metal_size, metal_size);

static struct {
    void (*send)(void);
    selector (*named)(const char *name);
    id (*find_class)(const char *name);
    id (*autorelease)(id object);
    void *(*push_pool)(void);
    void (*pop_pool)(void *pool);
    id (*default_device)(void);
    void *(*base_address)(void *surface);
} apple;

#define SEND(type, receiver, name, ...) ((type)apple.send)(receiver, apple.named(name), __VA_ARGS__)
#define ASK(type, receiver, name) ((type)apple.send)(receiver, apple.named(name))
#define FRAMEWORK(name) "/System/Library/Frameworks/" name ".framework/" name

static void check(anekit_status status) {
    if (status != ANEKIT_OK) {
        fprintf(stderr, "%s\n", anekit_error_message());
        exit(EXIT_FAILURE);
    }
}

static void *need(void *thing, const char *what) {
    if (thing == NULL) {
        fprintf(stderr, "could not get %s\n", what);
        exit(EXIT_FAILURE);
    }
    return thing;
}

static void find(const char *library, const char *name, void *pointer_address) {
    void *address = need(dlsym(need(dlopen(library, RTLD_NOW), library), name), name);
    memcpy(pointer_address, (const void *)&address, sizeof address);
}

static void load_frameworks(void) {
    const char *runtime = "/usr/lib/libobjc.A.dylib";
    find(runtime, "objc_msgSend", (void *)&apple.send);
    find(runtime, "sel_registerName", (void *)&apple.named);
    find(runtime, "objc_getClass", (void *)&apple.find_class);
    find(runtime, "objc_autorelease", (void *)&apple.autorelease);
    find(runtime, "objc_autoreleasePoolPush", (void *)&apple.push_pool);
    find(runtime, "objc_autoreleasePoolPop", (void *)&apple.pop_pool);
    /* Without Core Graphics a command-line program has no default device. */
    need(dlopen(FRAMEWORK("CoreGraphics"), RTLD_NOW), "Core Graphics");
    find(FRAMEWORK("Metal"), "MTLCreateSystemDefaultDevice", (void *)&apple.default_device);
    find(FRAMEWORK("IOSurface"), "IOSurfaceGetBaseAddress", (void *)&apple.base_address);
}

/* Hands an object that we own to the pool. */
static id own(id object, const char *what) {
    return apple.autorelease(need(object, what));
}

static id string(const char *text) {
    return SEND(takes_text, apple.find_class("NSString"), "stringWithUTF8String:", text);
}

static id compile_shader(id device) {
    id library = own(SEND(takes_source, device,
                          "newLibraryWithSource:options:error:", string(shader), NULL, NULL),
                     "the shader compiled");
    id function =
        own(SEND(takes_name, library, "newFunctionWithName:", string("fill")), "a kernel");
    return own(
        SEND(takes_function, device, "newComputePipelineStateWithFunction:error:", function, NULL),
        "a pipeline");
}

/* The Metal buffer borrows the surface's pages, so it must not outlive `buffer`. */
static id share(id device, const anekit_buffer *buffer) {
    void *surface = need(anekit_buffer_iosurface(buffer), "an IOSurface");
    return own(SEND(takes_memory, device, "newBufferWithBytesNoCopy:length:options:deallocator:",
                    apple.base_address(surface), anekit_buffer_size(buffer), METAL_SHARED_STORAGE,
                    NULL),
               "a Metal buffer");
}

static void fill_on_gpu(const anekit_buffer *buffer) {
    void *pool = apple.push_pool();
    id device = own(apple.default_device(), "a Metal device");
    id queue = own(ASK(returns_object, device, "newCommandQueue"), "a command queue");
    id commands = ASK(returns_object, queue, "commandBuffer");
    id encoder = ASK(returns_object, commands, "computeCommandEncoder");
    uint32_t channel_stride = (uint32_t)anekit_buffer_strides(buffer)[1];
    metal_size grid = {WIDTH, CHANNELS, 1};
    metal_size group = {8, 8, 1};
    SEND(sets_object, encoder, "setComputePipelineState:", compile_shader(device));
    SEND(sets_buffer, encoder, "setBuffer:offset:atIndex:", share(device, buffer), 0, 0);
    SEND(sets_bytes, encoder, "setBytes:length:atIndex:", &channel_stride, sizeof channel_stride,
         1);
    SEND(dispatches, encoder, "dispatchThreads:threadsPerThreadgroup:", grid, group);
    ASK(returns_nothing, encoder, "endEncoding");
    ASK(returns_nothing, commands, "commit");

    /* Nothing else orders the GPU and the Neural Engine: wait for one before starting the other. */
    ASK(returns_nothing, commands, "waitUntilCompleted");
    need(ASK(returns_integer, commands, "status") == METAL_COMPLETED ? commands : NULL,
         "the GPU's work done");
    apple.pop_pool(pool);
}

/* A 1x1 conv that sums the channels. */
static anekit_model *build_model(void) {
    anekit_array ones;
    check(anekit_array_create(&(anekit_type){ANEKIT_FP16, 4, {1, CHANNELS, 1, 1}}, &ones));
    for (int i = 0; i < CHANNELS; i++) {
        anekit_array_set(&ones, i, 1);
    }
    anekit_builder *builder = NULL;
    anekit_model *model = NULL;
    check(anekit_builder_create("main", NULL, &builder));
    anekit_type type = {ANEKIT_FP16, 4, {1, CHANNELS, 1, WIDTH}};
    anekit_value *x = anekit_builder_input(builder, "x", &type);
    anekit_value *weight = anekit_builder_constant(builder, &ones.type, ones.data);
    anekit_value *y = anekit_builder_op(builder, "conv", ANEKIT_ARGS({"x", x}, {"weight", weight}));
    anekit_builder_output(builder, "y", y);
    check(anekit_builder_finish(builder, &model));
    anekit_builder_free(builder);
    anekit_array_free(&ones);
    return model;
}

int main(void) {
    anekit_model *model = build_model();
    anekit_program *program = NULL;
    anekit_status status = anekit_compile(model, &(anekit_compile_options){"ane"}, &program);
    anekit_model_free(model);
    check(status);
    anekit_buffer *x = NULL;
    anekit_buffer *y = NULL;
    check(anekit_buffer_create(program, "x", &x));
    check(anekit_buffer_create(program, "y", &y));

    load_frameworks();
    fill_on_gpu(x);
    check(anekit_run(program, &x, &y));

    float sums[WIDTH];
    check(anekit_buffer_read(y, &(anekit_array){{ANEKIT_FP32, 4, {1, 1, 1, WIDTH}}, sums}));
    int right = 0;
    for (int i = 0; i < WIDTH; i++) {
        right += sums[i] == (float)(i * CHANNELS);
    }
    printf("%d of %d sums are right, on %s\n", right, WIDTH, anekit_program_engine(program));
    anekit_buffer_free(x);
    anekit_buffer_free(y);
    anekit_program_free(program);
    return right == WIDTH ? EXIT_SUCCESS : EXIT_FAILURE;
}
